"""`uroce top`, watched through tmux."""
import re

import pytest

from observing import eventually
from puppets import Op, State, Status, connect, start_puppets
from transfers import Transfer

COLOUR = r"\x1b\[(\d+;)*3[0-7]m"


class Terminal:
    """A tmux server of its own, which ends with the host, showing `uroce top`."""

    def __init__(self, host, *options, env=()):
        self.host = host
        settings = host.folder / "tmux.conf"
        settings.write_text("set -g status off\nset -g default-terminal screen\n")
        self.socket = host.folder / "tmux"
        self.server = host.spawn("tmux", "-D", "-S", self.socket, "-f", settings)
        self.server.wait_until(self.socket.exists, "tmux")
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "env", *env, "sh", "-c",
                  'uroce top --interval 0.1 "$@"; echo "status $?"; exec cat', "sh", *options)

    def tmux(self, *arguments):
        return self.host.spawn("tmux", "-u", "-S", self.socket, *arguments).finish().stdout

    def wait_for(self, pattern, *flags):
        """Returns the screen that matched."""
        screens = [""]

        def matches():
            screens.append(self.tmux("capture-pane", "-p", *flags))
            return re.search(pattern, screens[-1], re.MULTILINE)

        try:
            self.server.wait_until(matches, repr(pattern))
        except TimeoutError:
            pytest.fail(f"{pattern} never showed:\n{screens[-1]}")
        return next(s for s in reversed(screens) if re.search(pattern, s, re.MULTILINE))

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)


def test_traffic_qps_members_and_errors_fit_in_80_columns(host):
    host.up("--bond", "2")
    terminal = Terminal(host)
    terminal.wait_for("no errors")
    stream = Transfer((host, host), "stream", "--until-input", "--qps", 2)
    terminal.wait_for(r"^  tx +[\d.]+ [kMG]bit/s +[\d.]+ [kM]?pkt/s .*█")
    terminal.wait_for(rf"^0x\w+ +RC +RTS +[\d.]+ [kMG]bit/s .* {stream.client.pid} transfer +127")
    terminal.wait_for(r"^  member\d +up +tx +[\d.]+ [kMG]bit/s")
    host.uroce("link", "member0", "down")
    assert "failovers: 1" in terminal.wait_for(r"^  member0 +down +tx +0 bit/s")
    host.uroce("fault", "add", "duplicate=5%")
    terminal.wait_for(r"^uroce0 +duplicate_request +[\d,]+ +rising")
    stream.client.type()
    stream.finish()
    terminal.wait_for(r"^uroce0 +duplicate_request +[\d,]+ +rose \d+ s ago")
    host.run("verbs_cases", "rnr_retries_run_out")
    terminal.wait_for(r"^QP 0x\w+ of verbs_cases failed")
    terminal.tmux("send-keys", "q")
    terminal.wait_for("^status 0$")


def test_a_clean_shutdown_is_no_error(host):
    a, _ = connect(*start_puppets((host, host)))
    a.ask("move", state=State.ERR)
    a.perform(Op.SEND, expect=Status.WR_FLUSH_ERR)
    screen = Terminal(host).wait_for(r"RC +ERR (.*\n)*.*no errors", "-e")
    assert "\x1b[31m" not in screen


def test_it_follows_the_terminals_size(host):
    host.up()
    terminal = Terminal(host)
    terminal.wait_for(r"^.{72}q quits$")
    terminal.resize(132, 40)
    terminal.wait_for(r"^.{124}q quits$")
    terminal.wait_for(r"^  tx .{126}▁$")
    terminal.resize(10, 3)
    terminal.wait_for(r"\A uroce to…\n\nuroce0  A…\n\Z")
    terminal.resize(80, 24)
    terminal.wait_for(r"^.{72}q quits\n(.*\n)*no errors")


@pytest.mark.parametrize("setting, coloured", [("NO_COLOR=", True), ("NO_COLOR=1", False)])
def test_no_color(host, setting, coloured):
    host.up()
    screen = Terminal(host, env=[setting]).wait_for("no errors", "-e")
    assert bool(re.search(COLOUR, screen)) == coloured


def test_sparklines_are_ascii_outside_utf8(host):
    host.up()
    assert Terminal(host, env=["LC_ALL=C"]).wait_for(r"^  rx .*__$").isascii()


def test_it_waits_for_devices_and_does_not_keep_them(host):
    terminal = Terminal(host)
    terminal.wait_for("no devices are up")
    program = host.start("sh", "-c", "read line")
    terminal.wait_for("^uroce0  ACTIVE")
    program.type()
    program.finish()
    terminal.wait_for("no devices are up")
    eventually(lambda: host.uroce("status", status=None).status, 1)


def test_a_sysfs_tree(host):
    folder = host.folder / "class/infiniband/mlx5_0/ports/1/counters"
    folder.mkdir(parents=True)

    def put(name, value):
        (host.folder / "new").write_text(f"{value}\n")
        (host.folder / "new").rename(folder / name)

    for name in ("port_xmit_data", "symbol_error"):
        put(name, 0)
    terminal = Terminal(host, "--sysfs", host.folder)
    terminal.wait_for(r"^mlx5_0\n  tx +0 bit/s")
    put("port_xmit_data", 1 << 30)
    put("symbol_error", 1200)
    terminal.wait_for(r"^  tx .*█")
    terminal.wait_for(r"^mlx5_0 +symbol_error +1,200 +r")


def test_it_needs_a_terminal_that_it_knows(host):
    assert "uroce stat" in host.uroce("top", status=1).stderr
    assert "TERM=xterm" in Terminal(host, env=["TERM=dumb"]).wait_for("^status 1$", "-J")
