"""Resource limits: exact, shared by all processes, and never mistaken for another failure."""
import signal
import time
from errno import EFAULT, EINVAL, ENOMEM

import pytest

from observing import device, eventually
from puppets import RC, REMOTE_WRITE, UC, UD, Puppet, Qp

RESOURCES = ["mr", "mw", "qp", "cq", "srq", "pd", "ah"]
EACH_RESOURCE = pytest.mark.parametrize("resource", RESOURCES)
MIB = 1 << 20


def usage(host, resource):
    return device(host)["resources"][resource]


def in_use(host):
    return {name: row["current"] for name, row in device(host)["resources"].items()
            if row["current"]}


def held_from_the_start(resource):
    return 1 if resource == "pd" else 0


def limited(host, **limits):
    host.up(*(word for name, limit in limits.items() for word in ("--limit", f"{name}={limit}")))


def test_default_limits_are_generous(host):
    limits = Puppet(host).ask("limits")
    assert limits.cqe >= 1 << 20 and limits.qp >= 1 << 16 and limits.mr >= 1 << 18


@EACH_RESOURCE
def test_exactly_the_advertised_number_succeeds(host, resource):
    limited(host, **{resource: 8})
    puppet = Puppet(host)
    free = 8 - held_from_the_start(resource)
    assert vars(puppet.ask("limits"))[resource] == 8
    assert puppet.hoard(resource, free + 5) == (free, ENOMEM)
    assert puppet.program.stderr == (f"uroce0: out of {resource.upper()} resources: 8 of 8 in use "
                                     f"(8 by pid {puppet.pid} puppet); raise --limit {resource}\n")
    assert usage(host, resource) == {"current": 8, "limit": 8, "high_water": 8, "refusals": 5}
    puppet.ask("release")
    assert usage(host, resource) == {"current": 8 - free, "limit": 8, "high_water": 8,
                                     "refusals": 5}
    assert puppet.hoard(resource, free + 1) == (free, ENOMEM)


def test_limit_of_zero(host):
    limited(host, mr=0)
    assert Puppet(host).hoard("mr", 1) == (0, ENOMEM)


def test_each_device_has_its_own_allowance(bed):
    host, peer = bed.wire_pair()
    bed.cable(host, peer, "eth1", 1)
    host.up("--netdev", "eth1", "--limit", "mr=4")
    assert Puppet(host).hoard("mr", 5) == (4, ENOMEM)
    rows = [each["resources"]["mr"] for each in host.status()["devices"]]
    assert sorted((row["current"], row["limit"]) for row in rows) == [(0, 4), (4, 4)]


@EACH_RESOURCE
def test_racing_processes_share_the_limit(host, resource):
    limit, attempts = 500, 400
    limited(host, **{resource: limit})
    puppets = [Puppet(host) for _ in range(4)]
    for puppet in puppets:
        puppet.tell("hoard", **{resource: attempts})
    outcomes = [puppet.answer() for puppet in puppets]
    made = sum(outcome.made for outcome in outcomes)
    assert made == limit - len(puppets) * held_from_the_start(resource)
    assert {outcome.errno for outcome in outcomes} - {0} == {ENOMEM}
    assert usage(host, resource) == {"current": limit, "limit": limit, "high_water": limit,
                                     "refusals": len(puppets) * attempts - made}


def test_message_names_the_largest_holders_first(host):
    limited(host, mr=64)
    small, large, late = (Puppet(host) for _ in range(3))
    small.hoard("mr", 4)
    large.hoard("mr", 60)
    assert late.hoard("mr", 1) == (0, ENOMEM)
    assert f"64 of 64 in use (60 by pid {large.pid} puppet, 4 by pid {small.pid} puppet)" \
        in late.program.stderr


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_holdings_return_when_a_process_ends(host, end):
    limited(host, memory="24K", **dict.fromkeys(RESOURCES, 6))
    for _ in range(2):
        puppet = Puppet(host)
        for resource in RESOURCES:
            assert puppet.hoard(resource, 7)[1] == ENOMEM
        assert in_use(host) == {**dict.fromkeys([*RESOURCES, "rc_qp"], 6), "memory": 24 << 10}
        puppet.exit() if end == "exit" else puppet.program.kill()
        eventually(lambda: in_use(host), {})


def test_kills_in_the_middle_of_verbs_leak_nothing(host):
    limited(host, **dict.fromkeys(RESOURCES, 6))
    for turn in range(8):
        puppets = [Puppet(host) for _ in range(2)]
        for puppet in puppets:
            puppet.tell("churn")
        time.sleep(0.02 + 0.003 * turn)
        for puppet in puppets:
            puppet.program.kill()
            assert puppet.program.status == -signal.SIGKILL
        eventually(lambda: in_use(host), {})
    assert usage(host, "ah")["high_water"] > 0
    assert Puppet(host).hoard("mr", 7) == (6, ENOMEM)


def test_memory_limit(host):
    limited(host, memory="4M")
    first, second = Puppet(host), Puppet(host)
    assert first.ask("limits").memory == 4 * MIB
    region = first.register(3 * MIB)
    assert second.register(2 * MIB).errno == ENOMEM
    assert second.program.stderr == (
        "uroce0: out of registered memory for 2 MiB more: 3 MiB of 4 MiB in use "
        f"(3 MiB by pid {first.pid} puppet); raise --limit memory\n")
    assert [second.register(length).errno for length in (MIB, 1)] == [0, ENOMEM]
    assert usage(host, "memory") == {"current": 4 * MIB, "limit": 4 * MIB, "high_water": 4 * MIB,
                                     "refusals": 2}
    assert (usage(host, "mr")["current"], usage(host, "mr")["refusals"]) == (2, 0)
    first.ask("deregister", mr=region.mr)
    assert second.register(3 * MIB).errno == 0


@pytest.mark.parametrize("full", [False, True], ids=["with-room", "at-the-limit"])
@pytest.mark.parametrize("flaw, error, words", [
    ({"access": REMOTE_WRITE}, EINVAL, "IBV_ACCESS_LOCAL_WRITE"),
    ({"unmapped": True}, EFAULT, "mapped"),
], ids=["flags", "unmapped"])
def test_bad_registration_is_no_exhaustion(host, full, flaw, error, words):
    limited(host, mr=1)
    puppet = Puppet(host)
    if full:
        puppet.register()
    before = in_use(host)
    assert puppet.register(**flaw).errno == error
    line, = puppet.program.stderr.splitlines()
    assert words in line and "--limit" not in line
    assert in_use(host) == before and usage(host, "mr")["refusals"] == 0


def test_status_counts_qps_by_type_and_resizes(host):
    limited(host, qp=6)
    puppet = Puppet(host)
    qp = Qp(puppet, type=RC)
    qp.ask("resize", cq=qp.made.send_cq, cqe=1000)
    assert puppet.hoard("qp", 2, type=UC) == (2, 0)
    assert puppet.hoard("qp", 4, type=UD) == (3, ENOMEM)
    puppet.ask("release")
    rows = [usage(host, name) for name in ("qp", "rc_qp", "uc_qp", "ud_qp")]
    assert [(row["current"], row["high_water"], row["refusals"]) for row in rows] == \
        [(1, 6, 1), (1, 1, 0), (0, 2, 0), (0, 3, 1)]
    assert device(host)["cq_resizes"] == 1


@pytest.mark.parametrize("limit, words", [
    ("mrs=4", ["'mrs'", *RESOURCES, "memory"]), ("mr", ["'mr'", "mr=64"]),
    ("mr=many", ["'many'", "whole number"]), ("qp=-1", ["'-1'"]), ("cq=1.5", ["'1.5'"]),
    ("pd=99999999999", ["'99999999999'"]), ("memory=4x", ["'4x'", "64M"]),
])
def test_mistyped_limit_is_refused_before_anything_starts(host, limit, words):
    run = host.uroce("run", "--limit", limit, "--", "echo", "started", status=125)
    for program in (run, host.uroce("up", "--limit", limit, status=2)):
        assert program.stdout == ""
        assert all(word in program.stderr for word in words), program.stderr
    assert not host.state.exists() or not list(host.state.iterdir())
