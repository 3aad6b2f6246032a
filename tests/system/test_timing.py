"""Hostile but legal timing catches the buggy program, and lets the correct one pass."""
import json

import pytest

from exchanges import MIDDLEWARE, perftest, pingpong, rping
from hazards import play, with_options
from topologies import LINKS, addressed_pair
from transfers import transfer

# The holds are long, so that a program which waits for a processor still sees their effect.
HAZARDS = {
    "reuse": ("late,hold=20ms", "a changed message"),
    "deregister": ("late,hold=100ms", "local protection error"),
    "reply": ("late,hold=10ms", "the reply came first"),
    "poll-once": ("late,hold=40ms,direction=rx", "an empty CQ"),
    "last-byte write": ("unordered,hold=20ms", "half a message"),
    "last-byte send": ("unordered,hold=20ms,opcode=send", "half a message"),
    "last-byte read": ("unordered,hold=20ms,opcode=read", "half a message"),
    "flag": ("unordered,hold=10ms", "a flag before its data"),
    "arm": ("arm-race,hold=10s", "no event"),
}
KINDS = ("late", "unordered", "arm-race")
ALL_THREE = [word for kind in KINDS for word in ("--fault", kind)]


def caught(hosts, hazard, variant):
    name, *words = hazard.split()
    output = play(hosts, name, variant, *words)
    return {line.removeprefix("caught: ") for line in output.splitlines() if "caught" in line}


def fired(host):
    rules = json.loads(host.uroce("fault", "list", "--json").stdout)["faults"]
    return {rule["rule"]: rule["fired"] for rule in rules}


@pytest.mark.parametrize("hazard", HAZARDS)
def test_the_bug_is_caught_and_its_cure_is_clean(pair, hazard):
    rule, damage = HAZARDS[hazard]
    with_options(pair, "--fault", rule)
    assert caught(pair, hazard, "cured") == set()
    assert caught(pair, hazard, "buggy") == {damage}


@pytest.mark.parametrize("hazard", ["reuse", "deregister", "last-byte write", "flag", "arm"])
def test_the_bug_passes_where_the_rules_are_for_another_qp(host, hazard):
    host.up(*(word for kind in KINDS for word in ("--fault", f"{kind},qp=5")))
    assert caught((host, host), hazard, "buggy") == set()
    assert not any(fired(host).values())


def test_an_adapter_reorders_relaxed_writes_with_no_rule(pair):
    with_options(pair, "--adapter", "mlx5")
    assert caught(pair, "flag", "cured") == set()
    # Its hold is short, and the watcher may be off its processor just then.
    assert any(caught(pair, "flag", "buggy") == {"a flag before its data"} for _ in range(50))


def test_clearing_the_rule_lets_a_held_request_go(host):
    host.up("--fault", "late,hold=60s")
    arguments = (host.address, "reuse", "cured")
    server = host.start("hazards", "server", *arguments).wait_for("listening")
    client = host.start("hazards", "client", *arguments)
    client.wait_until(lambda: any(fired(host).values()), "the rule to fire")
    host.uroce("fault", "clear")
    client.finish(timeout=20)
    assert "caught" not in server.finish().stdout


CORRECT = {
    "perftest": [perftest(f"ib_{name}") for name in ("write_lat", "send_bw", "read_bw")],
    "pingpongs": [pingpong("rc"), pingpong("uc"), pingpong("ud"), pingpong("rc", "0 -e")],
    "rping": [rping()],
    "ucx": [MIDDLEWARE["ucx-rc"]],
}


@LINKS
@pytest.mark.parametrize("name", CORRECT)
def test_correct_programs_pass_under_all_three(bed, link, name):
    hosts = with_options(addressed_pair(bed, link), *ALL_THREE)
    for exchange in CORRECT[name]:
        exchange.run(*hosts)
    assert all(fired(hosts[0])[kind] for kind in ("late", "unordered"))


@pytest.mark.parametrize("mode", ["matrix --type rc --size 5K", "stream --bytes 8M",
                                  "watch --count 20"])
def test_every_byte_arrives_under_all_three(pair, mode):
    with_options(pair, *(word for kind in KINDS for word in ("--fault", f"{kind},hold=50us")))
    transfer(pair, *mode.split())
