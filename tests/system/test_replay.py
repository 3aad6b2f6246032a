"""Seeds: the same faults in each run, others for each QP, and the command to repeat them."""
import json
import re
import signal

import pytest

from observing import fired
from puppets import UD, Op, Puppet, connect

LOSSY = ["--fault", "drop=3%", "--fault", "corrupt=1%", "--fault", "duplicate=2%"]
# The server's last ACK may be lost as it exits, so the script does not judge the programs.
EXCHANGES = {
    "ping-pong": "ibv_rc_pingpong -g 0 -n 100 -s 5000 -e",
    "writes": "ib_write_bw -F -n 200 -s 16384",
    "reads": "ib_read_bw -F -n 200 -s 16384",
}


def firings(host, command, *options):
    script = f"{command} & uroce wait listening=18515; {command} 127.0.0.1; wait"
    host.uroce("run", *options, "--report", "run.json", "sh", "-c", script)
    return [rule["fired"] for rule in json.loads((host.folder / "run.json").read_text())["faults"]]


@pytest.mark.parametrize("exchange, times", [("ping-pong", 10), ("writes", 3), ("reads", 3)])
def test_a_seeded_lossy_run_gives_the_same_firings_each_time(host, exchange, times):
    runs = [firings(host, EXCHANGES[exchange], *LOSSY, "--seed", 7) for _ in range(times)]
    assert runs == [runs[0]] * times and min(runs[0]) > 0
    assert firings(host, EXCHANGES[exchange], *LOSSY, "--seed", 8) != runs[0]


def test_a_seed_holds_on_the_wire_too(wire):
    server_host, client_host = wire
    runs = []
    for _ in range(3):
        for host in wire:
            host.uroce("up", *host.options, *LOSSY, "--seed", 7)
        ping = ["uroce", "run", "rping", "-C", 50, "-S", 10000, "-a", server_host.address]
        server = server_host.spawn(*server_host.testbed.sanitizer, *ping, "-s")
        server_host.uroce("wait", "listening=7174")
        client_host.uroce(*ping[1:], "-c")
        server.finish(status=None)
        runs.append([fired(host) for host in wire])
        for host in wire:
            host.uroce("down")
    assert runs == [runs[0]] * 3 and min(map(min, runs[0])) > 0


def survivors_of_three_senders(host, *options):
    """Two are QPs of one process, and the third is a replica of it."""
    host.uroce("up", *options)
    receiver, sender, replica = Puppet(host), Puppet(host), Puppet(host)
    outcomes = []
    for puppet in (sender, sender, replica):
        a, b = connect(puppet, receiver, type=UD, depth=64)
        b.receive(count=64)
        before = fired(host)[0]
        a.perform(Op.SEND_IMM, count=40)
        outcomes.append(tuple(b.arrivals(40 - (fired(host)[0] - before))))
    seed = host.status()["seed"]
    assert f"seed: {seed}\n" in host.uroce("status").stdout
    for puppet in (receiver, sender, replica):
        puppet.exit()
    host.uroce("down")
    return seed, outcomes


def test_each_qp_has_its_own_stream_unless_the_rule_has_a_seed(host):
    seed, drawn = survivors_of_three_senders(host, "--fault", "drop=50%")
    assert len(set(drawn)) == 3
    assert survivors_of_three_senders(host, "--fault", "drop=0.5", "--seed", seed) == (seed, drawn)
    other_seed, own = survivors_of_three_senders(host, "--fault", "drop=50%,seed=3")
    assert other_seed != seed and len(set(own)) == 1
    assert survivors_of_three_senders(host, "--fault", "drop=50%,seed=3", "--seed", 1)[1] == own


def test_running_devices_keep_their_seed(host):
    host.uroce("up", "--seed", "5")
    host.uroce("run", "--seed", " 5\r", "true")
    host.run("true")
    assert "running with --seed 5" in host.uroce("run", "--seed", 6, "true", status=125).stderr


def printed_command(program):
    return re.search(r"To repeat it.*:\n  (.*)", program.stderr)[1]


@pytest.mark.parametrize("joined", [False, True], ids=["started", "joined"])
def test_a_failed_run_prints_the_command_that_repeats_it(host, joined):
    options = ["--limit", "qp=9", "--fault", "nak=access,probability=2%"]
    if joined:
        host.uroce("up", *options[:2])
        host.uroce("fault", "remove", host.uroce("fault", "add", "nak=invalid").stdout)
        host.uroce("fault", "add", options[3])
    words = ["it's", "$(id) >x", "", "\x1b[2J"]
    script = ("printf '%s|' \"$@\"; ib_write_bw -F -s 8 >/dev/null & uroce wait listening=18515; "
              "ib_write_bw -F -s 8 127.0.0.1 >/dev/null; wait; exit 3")
    first = host.uroce("run", *([] if joined else options), "--expect", "rx_write_requests>1M",
                       "sh", "-c", script, "sh", *words, status=3)
    assert "\x1b" not in first.stderr and ("fresh devices" in first.stderr) == joined
    host.uroce("down")
    again = host.spawn(*host.testbed.sanitizer, "bash", "-c", printed_command(first)).finish(3)
    assert again.stdout == first.stdout == "|".join(words) + "|"
    assert printed_command(again) == printed_command(first)
    progress = [re.search(r"rx_write_requests is .*", run.stderr)[0] for run in (first, again)]
    assert progress[0] == progress[1]


def test_only_a_failure_after_a_firing_prints_a_command(host):
    for rule, script, status, notes in [
            ("create=pd", "ibv_rc_pingpong -g 0", 1, ["To repeat"]),
            ("create=pd", "ibv_rc_pingpong -g 0; kill -TERM $$", -signal.SIGTERM, ["To repeat"]),
            ("create=pd", "ibv_rc_pingpong -g 0; true", 0, []),
            ("drop", "exit 4", 4, ["the rule drop never fired"]),
            ("drop", "uroce run true", 0, ["the rule drop never fired"])]:
        program = host.uroce("run", "--fault", rule, "sh", "-c", script, status=status)
        assert re.findall("To repeat|the rule .* never fired", program.stderr) == notes


def test_rules_that_a_script_adds_and_clears_can_be_repeated_too(host):
    script = ("uroce fault add drop=1%; uroce fault clear; uroce fault add create=pd; "
              "uroce status; uroce run --host host0 ibv_rc_pingpong -g 0")
    supervised = host.uroce("run", "--hosts", 2, "sh", "-c", script, status=1)
    seed = re.search(r"seed: (\d+)", supervised.stdout)[1]
    assert f" --seed {seed} -- " in printed_command(supervised)
    assert supervised.stderr.count("drop=1% never fired") == supervised.stderr.count("--seed") == 1
    plain = host.run("sh", "-c", "uroce fault add drop=1%; uroce status")
    assert re.findall(r"--seed (\d+)", plain.stderr) == [re.search(r"seed: (\d+)", plain.stdout)[1]]


def test_a_run_without_rules_is_its_command(host):
    program = host.run("sh", "-c", "echo $$")
    assert int(program.stdout) == program.pid


def test_a_run_with_a_rule_is_still_found_by_its_pid(host):
    host.options += ["--fault", "drop=1%"]
    server = host.start("rping", "-s")
    host.wait_for_cm_listener(server)
    report = json.loads(host.uroce("stat", "--json", "--pid", server.pid).stdout)
    assert [device["name"] for device in report["devices"]] == ["uroce0"]
    host.uroce("stat", "--pid", host.pid, status=1)
