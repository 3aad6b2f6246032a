"""`uroce run`, `up` and `down`, and what the command says when it cannot do as asked."""
import os
import re
import signal

import pytest

from lifetimes import assert_one_line, daemon_pid, wait_for_end
from raw_peer import socket_on
from sniffing import ROCE_PORT
from transfers import Transfer

COMMANDS = "run up down status stat top explain wait fault link capture doctor".split()
NAP = "for i in $(seq 300); do sleep 0.1; done"


@pytest.fixture(params=["plain", "stats"])
def runner(request, host):
    """With --stats uroce stays as the command's parent, and must be as invisible as without."""
    host.options = ["--stats"] if request.param == "stats" else []
    return host


def run_line(host):
    return " ".join([*host.testbed.sanitizer, "uroce", "run", *host.options, "--"])


def shell(host, script):
    return host.spawn("bash", "-c", script)


def test_streams_and_arguments_are_the_commands(runner):
    script = 'read line; printf "%s|" "$line" "$@"; echo oops >&2'
    program = runner.start("sh", "-c", script, "sh", "--help", "", "a b")
    program.type("typed")
    assert program.finish().stdout == "typed|--help||a b|"
    assert program.stderr.startswith("oops\n")
    assert runner.options or program.stderr == "oops\n"


def test_a_pipe_ends_when_the_command_closes_it(runner):
    """Neither the daemon nor uroce itself may hold it open."""
    program = shell(runner, f"{run_line(runner)} sh -c 'exec >&-; read line' | (cat; echo ended)")
    program.wait_for("ended", timeout=10).type()
    program.finish()


def test_a_lock_ends_when_the_command_closes_it(runner):
    script = "exec 9>&-; flock -w 10 lock ibv_devinfo"
    shell(runner, f"exec 9>lock; flock 9; exec {run_line(runner)} sh -c '{script}'").finish()


def test_orphans_are_reaped_in_a_container_that_run_starts(runner):
    script = "pid=$(sleep 0.05 >&- & echo $!); timeout 10 tail -s 0.02 --pid $pid -f /dev/null"
    runner.spawn("unshare", "--pid", "--fork", "--mount-proc", *run_line(runner).split(),
                 "bash", "-c", f"{script}; exit $?", root=True).finish()


def test_closed_streams_stay_closed(runner):
    script = "ibv_devinfo >/dev/null && cd /proc/$$/fd && ! [ -e 0 -o -e 1 -o -e 2 ]"
    shell(runner, f"{run_line(runner)} bash -c '{script}; exit $?' <&- >&- 2>&-").finish()


def test_exit_statuses_are_the_commands(runner):
    for status in (0, 1, 2, 125, 255):
        runner.run("sh", "-c", f"exit {status}", status=status)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGUSR1])
def test_a_signal_ends_the_command_and_shows_in_the_status(runner, number):
    program = runner.start("sh", "-c", "echo $$; exec sleep 30").wait_for("\n")
    program.signal(number)
    wait_for_end(int(program.finish(-number).stdout))


def test_the_command_can_catch_a_signal(runner):
    program = runner.start("sh", "-c", f"trap 'exit 7' TERM; echo ready; {NAP}").wait_for("ready")
    program.signal(signal.SIGTERM)
    program.finish(7)


def test_ignored_and_blocked_signals_are_inherited(runner):
    before = ["env", "--ignore-signal=CHLD,HUP", "--block-signal=USR2"]
    show = ["grep", "^Sig[BI]", "/proc/self/status"]
    through = runner.spawn(*before, *run_line(runner).split(), *show).finish()
    direct = runner.spawn(*before, *runner.testbed.sanitizer, *show).finish()
    assert through.stdout == direct.stdout


@pytest.mark.parametrize("name", ["INT", "HUP"])
def test_a_terminals_signals_reach_the_command(runner, name):
    """An interrupt goes to the whole group, but a hang-up only to the session's leader."""
    master, slave = os.openpty()
    os.fchmod(slave, 0o666)
    with open(master, "wb", buffering=0) as terminal, open(slave):
        script = f'trap "exit 7" {name}; echo ready; {NAP}'
        program = shell(runner, f"exec env --default-signal {run_line(runner)} sh -c '{script}' "
                        f"<{os.ttyname(slave)}").wait_for("ready")
        terminal.write(b"\x03") if name == "INT" else terminal.close()
        program.finish(7, timeout=10)


def test_a_command_that_cannot_run_ends_as_in_a_shell(runner):
    (runner.folder / "text").write_text("no permission to execute")
    (runner.folder / "crlf").write_bytes(b"#!/bin/sh\r\n")
    (runner.folder / "crlf").chmod(0o755)
    for command, status, cause in [("no-such-command", 127, "not found"),
                                   ("./crlf", 127, "CRLF"),
                                   ("./text", 126, "Permission denied"),
                                   ("/", 126, "cannot run")]:
        first = runner.run(command, status=status).stderr.splitlines()[0]
        assert command in first and cause in first


def test_run_needs_no_dashes(host):
    assert host.uroce("run", "--limit", "qp=5", "printf", "%s", "--help").stdout == "--help"


MISUSES = [(["--wrong"], "--wrong"), (["--limit"], "needs a value"),
           (["--limit", "qp=many"], "--limit"), (["--fault", "explode"], "explode"),
           (["--bond", "a,b"], "--address")]


def test_misuse_of_run_exits_125(host):
    for arguments, cause in [*MISUSES, ([], "no command")]:
        assert_one_line(host.uroce("run", *arguments, status=125), cause)


def test_other_misuse_exits_2(host):
    cases = [(["up", *arguments], cause) for arguments, cause in MISUSES]
    cases += [(["wrong"], "no command"), (["up", "--stats"], "--stats"), (["up", "x"], "'x'"),
              (["down", "x"], "'x'"), (["link"], "--help"), (["fault"], "--help")]
    for arguments, cause in cases:
        assert_one_line(host.uroce(*arguments, status=2), cause)
    assert "uroce run" in host.uroce(status=2).stderr
    assert not host.state.exists()


def test_newer_options_take_no_abbreviation_from_older_ones(host):
    assert "what this command caused" in host.uroce("run", "--s", "true").stderr
    for option in ("--a", "--ad"):
        assert_one_line(host.uroce("up", option, "10.77.0.1", status=2), "--address goes with")


def test_options_as_people_type_them(host):
    host.up("--limit", "mr=1k,qp=5", "--fault", "drop=2% seed=7")
    host.uroce("up", "--limit", "qp=5", "--limit", "mr=1024", "--fault", "drop=0.02,seed=7")
    unquoted = "--limit=mr=1k, qp=5 --fault drop=2% seed=7".split()
    host.uroce("up", *unquoted)
    assert host.uroce("run", *unquoted, "echo", "--fault", "a", "b=1").stdout == "--fault a b=1\n"
    assert "`env`" in host.uroce("run", *unquoted, "COUNT=1", "true", status=127).stderr
    host.uroce("fault", "add", "drop=2%", "seed=7")
    host.uroce("fault", "add", "rate=1Gb/s")
    host.uroce("fault", "add", "drop", "=", "2", "%")
    assert [fault["rule"] for fault in host.status()["faults"]] == \
        ["drop=2%,seed=7", "drop=2%,seed=7", "rate=1gb/s", "drop=2%"]
    assert_one_line(host.uroce("fault", "add", "rate=1GB/s", status=2), "bits, not bytes")


def test_a_mistyped_log_level_gets_one_message(host):
    for command in (["true"], ["ibv_devinfo"]):
        assert_one_line(host.run(*command, env={"UROCE_LOG": "verbose"}), "verbose", "debug")
    assert host.run("true", env={"UROCE_LOG": " Warning\r"}).stderr == ""


def test_help_and_version(host):
    overview = host.uroce("--help").stdout
    for command in COMMANDS:
        assert command in overview
        assert f"uroce {command}" in host.uroce(command, "--help").stdout
    assert re.fullmatch(r"uroce \d+\.\d+\.\d+\n", host.uroce("--version").stdout)
    assert not host.state.exists()


def test_differing_options_are_refused(host):
    host.up("--limit", "qp=5")
    for options in (["--limit", "qp=6"], ["--bond", "2"], ["--limit", "qp=5", "--fault", "drop"]):
        difference = " ".join(options[-2:])
        assert_one_line(host.uroce("run", *options, "true", status=125), difference, "uroce down")
        assert_one_line(host.uroce("up", *options, status=1), difference, "uroce down")
    for options in ([], ["--limit=qp=5"]):
        assert re.search(r"max_qp:\s+5\n", host.uroce("run", *options, "ibv_devinfo", "-v").stdout)


def test_up_keeps_the_devices_until_down(host):
    host.up()
    pid = daemon_pid(host)
    host.up()
    host.run("ibv_devinfo")
    assert daemon_pid(host) == pid
    for _ in range(2):
        assert host.uroce("down").stderr == ""
    wait_for_end(pid)
    assert_one_line(host.uroce("status", status=1), "no devices are up", "uroce up")


def test_up_keeps_what_run_started(host):
    program = host.start("sh", "-c", "echo ready; read line").wait_for("ready")
    pid = daemon_pid(host)
    host.up()
    program.type()
    program.finish()
    assert daemon_pid(host) == pid


def test_devices_last_as_long_as_a_background_child(runner):
    script = "exec 3<&0; (read line <&3; ibv_devinfo -l) &"
    program = runner.run("sh", "-c", script)
    pid = daemon_pid(runner)
    program.type()
    wait_for_end(pid)
    assert "uroce0" in program.stdout
    assert not (runner.state / "state").exists()


def test_runs_in_a_row_may_differ(host):
    for limit in range(5, 15):
        shown = host.uroce("run", "--limit", f"qp={limit}", "ibv_devinfo", "-v").stdout
        assert re.search(rf"max_qp:\s+{limit}\n", shown)


def test_an_unknown_interface(host):
    assert_one_line(host.uroce("run", "--netdev", "eth9", "true", status=125), "eth9", "ip link")
    assert_one_line(host.uroce("up", "--netdev", "eth9", status=1), "eth9", "ip link")
    host.run("ibv_devinfo")


def test_a_taken_port(wire):
    host = wire[0]
    with socket_on(host) as squatter:
        squatter.bind((host.address, ROCE_PORT))
        assert_one_line(host.run("true", status=125), "4791 is taken", "ss -ulpn")
    host.run("ibv_devinfo")


def test_a_second_instance_on_the_wire(wire):
    host = wire[0]
    host.up()
    elsewhere = {"UROCE_DIR": str(host.folder / "second")}
    assert_one_line(host.run("true", status=125, env=elsewhere), "another uroce", "UROCE_DIR")
    host.spawn(*host.testbed.sanitizer, "uroce", "run", "ibv_devinfo", env=elsewhere).finish()


def test_a_missing_provider(host):
    host.admin("mount", "-t", "tmpfs", "empty", "/etc/libibverbs.d")
    lines = host.run("ibv_devices").stderr.splitlines()
    ours = [line for line in lines if line.startswith("uroce")]
    assert len(ours) == 1 and "no rxe provider" in ours[0] and "ibverbs-providers" in ours[0], lines


def test_the_local_device_opens_no_network_socket(bed):
    host = bed.addressed_host()
    traffic = Transfer((host, host), "stream", "--until-input")
    traffic.client.wait_until(lambda: host.counters()["tx_pkts"], "traffic")
    assert host.admin("ss", "-Ha", "--udp", "--raw", "--packet") == ""
    # The transfer's two ends talk over TCP themselves.
    assert all(":18600" in line for line in host.admin("ss", "-Han", "--tcp").splitlines())
    assert "@" not in host.admin("ss", "-Hl", "--unix")
    traffic.client.type()
    traffic.finish()
