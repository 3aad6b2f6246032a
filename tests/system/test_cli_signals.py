"""Signals and job control reach the command of `uroce run` alike with and without --stats."""
import os
import signal

import pytest

from lifetimes import process_state, wait_for_end
from testbed import wait_until

# Real-time signals queue, so a second copy cannot hide by merging with the first.
QUEUED, MARKER = signal.SIGRTMIN + 1, signal.SIGRTMIN + 2
LISTENER = f"""
import os, signal, sys
numbers = [int(number) for number in sys.argv[1:]] + [{MARKER}]
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", os.getpid(), flush=True)
while True:
    print(signal.sigwaitinfo(numbers).si_signo, flush=True)
"""
# Stands for a shell: runs a job in a group of its own, and reports what happens to it.
SHELL = """
import os, sys
job = os.fork()
if not job:
    os.setpgid(0, 0)
    os.execvp(sys.argv[1], sys.argv[1:])
while True:
    status = os.waitpid(job, os.WUNTRACED | os.WCONTINUED)[1]
    if os.WIFSTOPPED(status):
        print("job stopped", os.WSTOPSIG(status), file=sys.stderr, flush=True)
    elif os.WIFCONTINUED(status):
        print("job continued", file=sys.stderr, flush=True)
    else:
        sys.exit(f"job ended {os.waitstatus_to_exitcode(status)}")
"""


@pytest.fixture(params=[[], ["--stats"]], ids=["plain", "stats"])
def run(request, host):
    """The start of a command line."""
    return ["env", "--default-signal", *host.testbed.sanitizer, "uroce", "run", *request.param]


def listener(*numbers, before=""):
    return ["/usr/bin/python3", "-c", before + LISTENER, *map(int, numbers)]


def command_pid(program):
    return int(program.wait_for("\n").stdout.split()[1])


def heard(program, uroce):
    """What the command has received since the last call. The marker arrives last."""
    count = program.stdout.split().count(str(MARKER))
    os.kill(uroce, MARKER)
    program.wait_until(lambda: program.stdout.split().count(str(MARKER)) > count, "the marker")
    return [int(word) for word in " ".join(program.stdout.split()[2:])
            .split(str(MARKER))[-2].split()]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGTSTP, signal.SIGCONT, QUEUED])
def test_a_signal_arrives_once(host, run, number):
    program = host.spawn(*run, *listener(number))
    command_pid(program)
    for send in (os.killpg, os.kill) * 5:
        send(program.pid, number)
        assert heard(program, program.pid) == [number]


def test_a_groups_signal_reaches_a_command_that_makes_its_own_group(host, run):
    before = "import os\nif os.getpgrp() != os.getpid(): os.setpgid(0, 0)"
    program = host.spawn(*run, *listener(QUEUED, before=before))
    command_pid(program)
    os.killpg(program.pid, QUEUED)
    assert heard(program, program.pid) == [QUEUED]


def test_a_terminals_interrupt_arrives_once(host, run):
    master, slave = os.openpty()
    os.fchmod(slave, 0o666)
    with open(master, "wb", buffering=0) as terminal, open(slave):
        program = host.spawn("bash", "-c", f'exec "$@" <{os.ttyname(slave)}', "bash", *run,
                             *listener(signal.SIGINT))
        command_pid(program)
        terminal.write(b"\x03")
        program.wait_for("\n2\n")
        assert heard(program, program.pid) == [signal.SIGINT]


def test_sigkill_ends_a_command_that_has_no_parent_death_signal(host, run):
    """The kernel clears it whenever a program changes its credentials."""
    program = host.spawn(*run, "setpriv", "--pdeathsig", "clear", "sh", "-c",
                         "echo ready $$; exec sleep 30")
    command = command_pid(program)
    program.signal(signal.SIGKILL)
    program.finish(-signal.SIGKILL)
    wait_for_end(command)


@pytest.mark.parametrize("stop", [signal.SIGTSTP, signal.SIGSTOP])
@pytest.mark.parametrize("target", ["uroce", "group", "command"])
def test_the_job_stops_and_continues_with_its_command(host, run, stop, target):
    shell = host.spawn("/usr/bin/python3", "-c", SHELL, *run, *listener(signal.SIGCONT))
    command = command_pid(shell)
    uroce = os.getpgid(command)
    pid = {"uroce": uroce, "group": -uroce, "command": command}[target]
    try:
        os.kill(pid, stop)
        shell.wait_for(f"job stopped {stop:d}")
        wait_until(lambda: process_state(command) == "T", "the command to stop")
        os.kill(pid, signal.SIGCONT)
        shell.wait_for("job continued")
        assert heard(shell, uroce) == [signal.SIGCONT]
        os.kill(pid, signal.SIGTERM)
        assert shell.finish(1).stderr.endswith(f"job ended {-signal.SIGTERM}\n")
    finally:
        if shell.status is None:
            os.killpg(uroce, signal.SIGKILL)
