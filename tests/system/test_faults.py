"""Injected faults: what a program sees of each, the selectors, and the protocol's recovery."""
import json
import re
import time
from dataclasses import replace
from errno import EIO

import pytest

import exchanges
from observing import device, eventually, fired
from puppets import (MTU, REGION_BYTES, UD, Event, Op, Puppet, Qp, State, Status, connect,
                     start_puppets)
from transfers import transfer

MIB = 1 << 20
STORM = ["drop=5%", "corrupt=1%", "duplicate=1%", "reorder=1%"]
BATCH = 20
ALL = list(range(BATCH))
FLUSHED = Status.WR_FLUSH_ERR


@pytest.fixture
def puppets(pair):
    return start_puppets(pair)


@pytest.fixture
def local_puppets(host):
    return start_puppets((host, host))


def datagram_qps(puppets):
    """UD shows each packet's fate, since nothing repairs it."""
    a, b = connect(*puppets, type=UD, depth=256)
    b.receive(count=256)
    return a, b


def send_batch(a, count=BATCH):
    a.perform(Op.SEND_IMM, count=count)


def without(*numbers):
    return [number for number in ALL if number not in numbers]


@pytest.mark.parametrize("direction", ["tx", "rx"])
@pytest.mark.parametrize("rule, arrivals", [
    ("drop,after=5,count=2", without(5, 6)),
    ("corrupt,after=5,count=2", without(5, 6)),
    ("duplicate,after=5,count=2", sorted([*ALL, 5, 6])),
    ("delay=300ms,after=5,count=2", [*without(5, 6), 5, 6]),
], ids=["drop", "corrupt", "duplicate", "delay"])
def test_fault_acts_on_single_packets(puppets, rule, arrivals, direction):
    a, b = datagram_qps(puppets)
    host = a.host if direction == "tx" else b.host
    host.uroce("fault", "add", f"{rule},direction={direction}")
    send_batch(a)
    assert b.arrivals(len(arrivals)) == arrivals
    assert fired(host) == [2]
    assert b.host.counters()["rx_icrc_encapsulated"] == (2 if "corrupt" in rule else 0)


def test_reorder_lets_a_later_packet_overtake(puppets):
    a, b = datagram_qps(puppets)
    a.host.uroce("fault", "add", "reorder=30%,seed=1")
    send_batch(a, 100)
    arrivals = b.arrivals(100)
    assert arrivals != sorted(arrivals) == list(range(100))


def test_drop_takes_one_packet_out_of_a_long_message(puppets):
    a, b = connect(*puppets)
    a.host.uroce("fault", "add", "drop,opcode=write,after=9,count=1")
    a.perform(Op.WRITE, 16 * MTU)
    assert b.host.counters()["out_of_sequence"] == 6


def test_every_corrupted_packet_fails_its_icrc(puppets):
    a, b = datagram_qps(puppets)
    a.host.uroce("fault", "add", "corrupt")
    a.perform(Op.SEND_IMM, length=4, count=200)
    eventually(lambda: b.host.counters()["rx_icrc_encapsulated"], 200)
    assert b.arrivals(0) == []


def seconds_for(action, *arguments):
    start = time.monotonic()
    action(*arguments)
    return time.monotonic() - start


@pytest.mark.parametrize("rule, length", [("delay=300ms,opcode=write", MTU),
                                          ("rate=20mbit", REGION_BYTES)], ids=["delay", "rate"])
def test_slow_path_takes_its_time_and_loses_nothing(puppets, rule, length):
    a, _ = connect(*puppets)
    a.host.uroce("fault", "add", rule)
    assert seconds_for(a.perform, Op.WRITE, length) >= 0.3
    assert a.host.counters()["recoverable_errors"] == 0


def test_jitter_shuffles_packets(puppets):
    a, b = datagram_qps(puppets)
    a.host.uroce("fault", "add", "delay=100ms,jitter=90ms,seed=1")
    send_batch(a)
    arrivals = b.arrivals(BATCH)
    assert arrivals != sorted(arrivals) == ALL


def survivors(puppets, rule):
    a, b = datagram_qps(puppets)
    a.host.uroce("fault", "clear")
    a.host.uroce("fault", "add", rule)
    send_batch(a, 200)
    return b.arrivals(200 - fired(a.host)[0])


def test_seed_decides_the_faults_whatever_the_link_and_spelling(bed):
    host = bed.host()
    local, wire = start_puppets((host, host)), start_puppets(bed.wire_pair())
    first = survivors(local, "drop=25%,seed=7")
    assert 120 < len(first) < 180
    assert survivors(wire, "drop=25%,seed=7") == first
    for spelling in ("drop=0.25,seed=7", "DROP = 25 % , Seed = 7", "drop,probability=25%,seed=7"):
        assert survivors(local, spelling) == first
    assert survivors(local, "drop=25%,seed=8") != first


def test_after_counts_for_each_qp_and_count_for_the_rule(local_puppets):
    pairs = [datagram_qps(local_puppets) for _ in range(2)]
    pairs[0][0].host.uroce("fault", "add", "drop,after=17,count=4")
    for (a, b), arrivals in zip(pairs, [without(17, 18, 19), without(17)]):
        send_batch(a)
        assert b.arrivals(len(arrivals)) == arrivals


def test_qp_selector_spares_other_qps(puppets):
    pairs = [datagram_qps(puppets) for _ in range(2)]
    victim = pairs[0][0]
    victim.host.uroce("fault", "add", f"drop,qp={victim.qpn}")
    for (a, b), arrivals in zip(pairs, [[], ALL]):
        send_batch(a)
        assert b.arrivals(len(arrivals)) == arrivals


def test_each_selector_picks_its_own_packets(wire):
    a, b = connect(*start_puppets(wire))
    expected = {"opcode=send": 1, "opcode=write": 2, "opcode=read": 3, "opcode=atomic": 4,
                "opcode=send+write": 3, "opcode=cm": 0, "direction=tx": 10, "direction=rx": 13,
                "direction=both": 23, "direction=rx,opcode=ack": 7,
                "direction=rx,opcode=read-response": 6, f"peer={b.host.address}": 10,
                "peer=10.77.0.9": 0, "device=uroce0": 10, "probability=0": 0}
    for selector in expected:
        a.host.uroce("fault", "add", f"delay=1us,{selector}")
    b.receive()
    for opcode in [Op.SEND, *[Op.WRITE] * 2, *[Op.READ] * 3, *[Op.FETCH_ADD] * 4]:
        a.perform(opcode, 2 * MTU if opcode == Op.READ else MTU)
    assert dict(zip(expected, fired(a.host))) == expected


def test_rules_are_listed_and_cleared(host):
    host.options = ["--fault", "drop,count=3"]
    a, b = datagram_qps(start_puppets((host, host)))
    host.uroce("fault", "add", "drop,after=15")
    send_batch(a)
    assert b.arrivals(15) == without(0, 1, 2, 18, 19)
    listed = json.loads(host.uroce("fault", "list", "--json").stdout)["faults"]
    assert listed == host.status()["faults"] == \
        [{"id": 1, "rule": "drop,count=3", "fired": 3},
         {"id": 2, "rule": "drop,after=15", "fired": 2}]
    assert [line.split() for line in host.uroce("fault", "list").stdout.splitlines()] == \
        [["FIRED", "RULE", "ID"], ["3", "drop,count=3", "1"], ["2", "drop,after=15", "2"]]
    host.uroce("fault", "clear")
    send_batch(a)
    assert b.arrivals(BATCH) == ALL and fired(host) == []


def test_a_rule_is_removed_by_its_id(local_puppets):
    a, b = datagram_qps(local_puppets)
    ids = [a.host.uroce("fault", "add", rule).stdout for rule in ("drop", "duplicate,count=1")]
    assert ids == ["1\n", "2\n"]
    a.host.uroce("fault", "remove", " 1\r")
    send_batch(a)
    assert b.arrivals(BATCH + 1) == [0, *ALL]
    assert [rule["id"] for rule in a.host.status()["faults"]] == [2]
    for words, status, complaint in [([1], 1, "ended"), ([9], 1, "no rule 9"), (["x"], 2, "'x'"),
                                     ([], 2, "id"), ([1, 2], 2, "one rule")]:
        assert complaint in a.host.uroce("fault", "remove", *words, status=status).stderr


def test_a_rule_ends_with_its_duration_and_frees_what_it_holds(local_puppets):
    a, _ = connect(*local_puppets, timeout=0)
    start = time.monotonic()
    a.host.uroce("fault", "add", "delay=60s,duration=500ms")
    a.perform(Op.WRITE)
    eventually(lambda: fired(a.host), [])
    assert time.monotonic() - start >= 0.5


def test_the_last_of_256_rules_works(host):
    host.up(*["--fault", "drop,after=1M"] * 255)
    a, b = datagram_qps(start_puppets((host, host)))
    assert host.uroce("fault", "add", "drop,after=5,count=2").stdout == "256\n"
    assert "256" in host.uroce("fault", "add", "drop", status=1).stderr
    send_batch(a)
    assert b.arrivals(BATCH - 2) == without(5, 6)


MISTYPED = {
    "drop,duration=5": ["'5'", "500ms"], "drop,duration=0s": ["'0s'", "duration"],
    "dorp=2%": ["'dorp'", "drop", "corrupt", "device-fatal"], "drop=200%": ["'200%'", "100%"],
    "drop=2": ["'2'", "probability"], "drop,sede=7": ["'sede'", "seed", "after"],
    "drop,opcode=wirte": ["'wirte'", "write", "atomic"], "drop,direction=up": ["'up'", "tx", "rx"],
    "drop,peer=nobody": ["'nobody'", "address"], "drop,count=0": ["'0'", "count"],
    "drop,after": ["'after'", "value"], "drop,seed=1,seed=2": ["'seed'", "twice"],
    "drop,jitter=1ms": ["'jitter'", "drop"], "delay=5": ["'5'", "5ms"],
    "rate=fast": ["'fast'", "mbit"], "nak=rude": ["'rude'", "sequence", "access"],
    "create=widget": ["'widget'", "mr", "qp"], "": ["''", "drop"],
}


@pytest.mark.parametrize("rule", MISTYPED)
def test_mistyped_rule_is_refused_with_the_word_and_the_choices(host, rule):
    refusals = [host.uroce("run", "--fault", rule, "--", "echo", "started", status=125),
                host.uroce("up", "--fault", rule, status=2)]
    assert not host.state.exists() or not list(host.state.iterdir())
    host.up()
    refusals.append(host.uroce("fault", "add", rule, status=2))
    for program in refusals:
        assert program.stdout == ""
        assert all(word in program.stderr for word in MISTYPED[rule]), program.stderr
    assert fired(host) == []


def test_link_down_and_up(puppets):
    a, b = connect(*puppets)
    doomed, _ = connect(*puppets, timeout=12, retry_cnt=1)
    bystander = Puppet(b.host)
    for change, event, state in [("down", Event.PORT_ERR, "PORT_DOWN"),
                                 ("up", Event.PORT_ACTIVE, "PORT_ACTIVE")]:
        b.host.uroce("link", "uroce0", change)
        for puppet in (b.puppet, bystander):
            puppet.expect_events((event, 1))
        assert state in b.host.run("ibv_devinfo").stdout
        if change == "down":
            doomed.perform(Op.WRITE, expect=Status.RETRY_EXC_ERR)
    a.perform(Op.WRITE)


def test_link_of_an_unknown_name_is_refused(host):
    host.up()
    refusal = host.uroce("link", "uroce7", "down", status=None)
    assert refusal.status != 0 and "uroce7" in refusal.stderr and "uroce0" in refusal.stderr


@pytest.mark.parametrize("kind", ["drop", "corrupt", "duplicate", "delay=20ms"])
def test_connection_manager_recovers(pair, kind):
    server_host, client_host = pair
    for host in set(pair):
        host.up()
    client_host.uroce("fault", "add", f"{kind},opcode=cm,count=1")
    server = server_host.start("cm_cases", "serve", server_host.address, 2).wait_for("listening")
    client_host.run("cm_cases", "connect", server_host.address, 2)
    server.finish()
    assert fired(client_host) == [1]


@pytest.fixture
def stormy(pair):
    for seed, host in enumerate(dict.fromkeys(pair)):
        host.up(*(word for rule in STORM for word in ("--fault", f"{rule},seed={seed}")))
    return pair


def assert_storm_raged(hosts):
    for host in hosts:
        assert min(fired(host)) > 20
        assert host.counters()["rx_icrc_encapsulated"] > 20


def test_checked_transfer_in_a_storm(stormy):
    assert transfer(stormy, "stream", "--bytes", "256M", "--qps", 4)["bytes"] >= 256 * MIB
    assert_storm_raged(stormy)


def test_additions_in_a_storm_give_the_exact_sum(stormy):
    assert transfer(stormy, "fetch-add", "--count", 10000)["additions"] == 10000
    assert_storm_raged(stormy)


def test_rping_in_a_storm(stormy):
    # Each ping is READ and then WRITTEN back, so this moves a little over 256 MiB.
    common = "-a {address} -C 2049 -S 65535 -V"
    replace(exchanges.rping(), server=f"rping -s {common}", client=f"rping -c {common}",
            proof="").run(*stormy, timeout=120)
    assert stormy[1].counters()["rx_write_requests"] == 2049
    assert_storm_raged(stormy)


@pytest.mark.parametrize("rule, counter", [("rnr", "rnr_nak_retry_err"),
                                           ("nak=sequence", "packet_seq_err")])
def test_passing_refusal_is_retried(puppets, rule, counter):
    a, b = connect(*puppets)
    b.receive(count=2)
    b.host.uroce("fault", "add", f"{rule},count=1")
    a.perform(Op.SEND_IMM, count=1)
    assert b.arrivals(1) == [0]
    assert a.host.counters()[counter] == 1


@pytest.mark.parametrize("rule, status", [("rnr", Status.RNR_RETRY_EXC_ERR),
                                          ("nak=sequence", Status.RETRY_EXC_ERR)])
def test_lasting_refusal_uses_up_the_retries(puppets, rule, status):
    a, b = connect(*puppets, rnr_retry=2, retry_cnt=2)
    b.receive()
    b.host.uroce("fault", "add", rule)
    a.perform(Op.SEND, expect=status)
    assert (a.state, b.state) == (State.ERR, State.RTS)
    assert b.arrivals(0) == []


@pytest.mark.parametrize("rule, status, event", [
    ("nak=invalid", Status.REM_INV_REQ_ERR, Event.QP_REQ_ERR),
    ("nak=access", Status.REM_ACCESS_ERR, Event.QP_ACCESS_ERR),
    ("nak=operation", Status.REM_OP_ERR, Event.QP_FATAL),
    ("memory,direction=rx", Status.REM_OP_ERR, Event.QP_FATAL),
    ("qp-fatal,direction=rx", Status.REM_OP_ERR, Event.QP_FATAL),
], ids=lambda value: value if isinstance(value, str) else "")
def test_responder_fails_the_second_write(puppets, rule, status, event):
    a, b = connect(*puppets)
    b.receive()
    b.host.uroce("fault", "add", f"{rule},opcode=write,after=1")
    a.post(Op.WRITE, count=3)
    assert a.sent(3) == [Status.SUCCESS, status, FLUSHED]
    assert b.received() == [FLUSHED]
    b.puppet.expect_events((event, b.made.qp))
    assert (a.state, b.state) == (State.ERR, State.ERR)
    assert fired(b.host) == [1]
    assert str(b.qpn) in b.puppet.program.stderr or hex(b.qpn) in b.puppet.program.stderr


@pytest.mark.parametrize("rule, status", [("memory,direction=tx", Status.LOC_PROT_ERR),
                                          ("bad-response", Status.BAD_RESP_ERR)])
def test_requester_fails(puppets, rule, status):
    a, b = connect(*puppets)
    a.host.uroce("fault", "add", rule)
    a.perform(Op.READ, expect=status)
    a.perform(Op.READ, expect=FLUSHED)
    assert (a.state, b.state) == (State.ERR, State.RTS)


def test_memory_fault_on_a_send_fails_its_receive(puppets):
    a, b = connect(*puppets)
    b.receive(count=2)
    b.host.uroce("fault", "add", "memory,direction=rx")
    a.perform(Op.SEND, expect=Status.REM_OP_ERR)
    assert b.received(2) == [Status.LOC_PROT_ERR, FLUSHED]


def test_fatal_fault_strikes_an_idle_qp_which_can_be_reset(puppets):
    (a, b), (spared, _) = connect(*puppets), connect(*puppets)
    b.receive(count=2)
    b.host.uroce("fault", "add", f"qp-fatal,qp={b.qpn},count=1")
    b.puppet.expect_events((Event.QP_FATAL, b.made.qp))
    assert b.received(2) == [FLUSHED] * 2
    assert "qp-fatal" in b.puppet.program.stderr
    spared.perform(Op.WRITE)
    b.ask("move", state=State.RESET)
    b.connect(a)
    a.perform(Op.WRITE)


def test_fatal_fault_spares_a_qp_that_is_not_connected(host):
    host.up()
    qp = Qp(Puppet(host))
    host.uroce("fault", "add", "qp-fatal")
    qp.puppet.expect_events()
    assert qp.state == State.RESET and fired(host) == [0]


@pytest.mark.parametrize("on_traffic", [False, True], ids=["at-once", "on-traffic"])
@pytest.mark.parametrize("kind", ["cq-error", "cq-load", "srq-error", "srq-load"])
def test_queue_fails_and_takes_its_qp_along(host, kind, on_traffic):
    a, b = connect(*start_puppets((host, host)), {"srq": True})
    host.uroce("fault", "add", f"{kind},qp={b.qpn}" + (",opcode=send" if on_traffic else ""))
    if on_traffic:
        assert b.state == State.RTS
        a.perform(Op.SEND, expect=Status.REM_OP_ERR)
    cause = (Event.CQ_ERR, b.made.recv_cq) if "cq" in kind else (Event.SRQ_ERR, b.made.srq)
    b.puppet.expect_events(cause, (Event.QP_FATAL, b.made.qp),
                           (Event.QP_LAST_WQE_REACHED, b.made.qp))
    assert (b.state, fired(host)) == (State.ERR, [1])


@pytest.mark.parametrize("resource", ["mr", "mw", "qp", "cq", "srq", "pd", "ah"])
def test_failed_creation_is_no_exhaustion(host, resource):
    host.up()
    puppet = Puppet(host)
    before = device(host)["resources"][resource]["current"]
    host.uroce("fault", "add", f"create={resource},after=2,count=1")
    assert [puppet.hoard(resource, 1) for _ in range(4)] == [(1, 0), (1, 0), (0, EIO), (1, 0)]
    usage = device(host)["resources"][resource]
    assert (usage["current"], usage["refusals"], fired(host)) == (before + 3, 0, [1])
    assert "fault" in puppet.program.stderr and "--limit" not in puppet.program.stderr


@pytest.mark.parametrize("on_traffic", [False, True], ids=["at-once", "on-traffic"])
def test_device_fatal_ends_old_contexts_and_spares_new_ones(host, on_traffic):
    a, b = connect(*start_puppets((host, host)))
    bystander = Puppet(host)
    b.receive(count=2)
    b.puppet.hoard("mr", 2)
    host.uroce("fault", "add", "device-fatal" + (",opcode=write" if on_traffic else ""))
    if on_traffic:
        a.perform(Op.WRITE, expect=FLUSHED)
    for puppet in (a.puppet, b.puppet, bystander):
        puppet.expect_events((Event.DEVICE_FATAL, None))
    assert b.received(2) == [FLUSHED] * 2
    for resource in ("mr", "mw", "cq", "srq", "pd", "ah"):
        assert b.puppet.hoard(resource, 1) == (0, EIO)
    b.ask("release")
    b.ask("destroy")
    eventually(lambda: device(host)["resources"]["qp"]["current"], 1)
    connect(Puppet(host), Puppet(host))[0].perform(Op.WRITE)
    assert fired(host) == [1]


def test_a_cleared_rule_is_not_taken_for_a_running_one(host):
    host.up("--fault", "drop")
    host.uroce("fault", "clear")
    assert "running with no --fault" in host.run("true", status=125).stderr


@pytest.mark.parametrize("rule", ["memory,direction=tx", "memory,direction=rx", "bad-response"])
def test_an_injected_failure_is_not_blamed_on_the_program(host, rule):
    host.up("--fault", rule)
    program = host.run("verbs_cases", "ample_file_size_limit_is_enough", status=1)
    blame = f"The rule {rule} has fired; see `uroce fault list`"
    assert re.search(r"an injected fault \(.*\)\. " + re.escape(blame), program.stderr)


@pytest.mark.parametrize("rule", ["delay=30s,opcode=send", "delay=30s,opcode=send,direction=rx",
                                  "rate=1kbit,opcode=send"])
def test_clearing_a_rule_releases_what_it_holds(puppets, rule):
    # With no ACK timeout, no retransmission can stand in for a held packet.
    a, b = connect(*puppets, timeout=0)
    host = b.host if "rx" in rule else a.host
    b.receive(count=2 * BATCH)
    host.uroce("fault", "add", rule)
    a.post(Op.SEND_IMM, MTU, count=BATCH)
    eventually(lambda: fired(host)[0] > 0, True)
    host.uroce("fault", "clear")
    start = time.monotonic()
    assert a.sent(BATCH) == [Status.SUCCESS] * BATCH
    send_batch(a)
    assert time.monotonic() - start < 5
    assert b.arrivals(2 * BATCH) == ALL + ALL
