"""Running tests/programs/scenarios, whose scenarios play out between several processes."""
import os
from contextlib import contextmanager


class Scenario:
    """A started scenario. Its peers run on `peers`, if that is another host."""

    def __init__(self, host, name, peers=None, env=None, **settings):
        self.programs, options = [], []
        if peers not in (None, host):
            socket = peers.folder / "peers"
            socket.unlink(missing_ok=True)
            self.programs = [peers.start("scenarios", "--serve", socket, env=env)]
            self.programs[0].wait_for("listening")
            options = ["--peers", socket]
        self.main = host.start("scenarios", *options, name,
                               *(f"{key}={value}" for key, value in settings.items()), env=env)
        self.programs.insert(0, self.main)

    @property
    def lines(self):
        return [line for program in self.programs for line in program.stdout.splitlines()]

    def finish(self, timeout=90):
        self.main.finish(status=None, timeout=timeout)
        report = "\n".join(map(str, self.programs))
        for program in self.programs:
            program.kill()
        assert self.main.status == 0 and "passed" in self.lines, report
        return self


def play(host, name, **details):
    return Scenario(host, name, **details).finish()


@contextmanager
def spinners(host, count, beside=None):
    """Makes the machine busy, or one processor, to which the program `beside` is then confined."""
    programs = [host.spawn("sh", "-c", "while :; do :; done") for _ in range(count)]
    if beside:
        threads = [int(name) for name in os.listdir(f"/proc/{beside.pid}/task")]
        for thread in threads + [program.pid for program in programs]:
            os.sched_setaffinity(thread, {min(os.sched_getaffinity(0))})
    try:
        yield
    finally:
        for program in programs:
            program.kill()
