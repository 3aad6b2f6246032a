"""Partitions, power cuts, unplugged devices, moving GIDs, and rules for some hosts."""
import re
import signal
import time
from ipaddress import IPv4Address
from uuid import UUID

import pytest

from exchanges import PERFTEST_PORT, RDMACM_UTILS
from lifetimes import assert_one_line, process_state, wait_for_end
from observing import eventually, fired
from puppets import UD, Event, Op, Puppet, Qp, Status, connect
from testbed import wait_until

ESTABLISHED, DISCONNECTED = "RDMA_CM_EVENT_ESTABLISHED 0", "RDMA_CM_EVENT_DISCONNECTED 0"
IMPATIENT = {"timeout": 12, "retry_cnt": 1}
# Longer than the connection manager's longest pause between two tries.
RETRY_SECONDS = 0.6


def check_ways(pairs, lost):
    """Sends a datagram each way between each pair of hosts. Only the lost ways may stay silent."""
    for names, ends in pairs.items():
        for (sender, receiver), way in ((ends, names), (ends[::-1], names[::-1])):
            sender.perform(Op.SEND_IMM)
            expected = [] if way in lost else [0]
            assert receiver.arrivals(len(expected)) == expected


def datagram_mesh(members):
    puppets = {name: Puppet(member) for name, member in zip("abc", members)}
    pairs = {names: connect(puppets[names[0]], puppets[names[1]], type=UD)
             for names in ("ab", "ac", "bc")}
    for ends in pairs.values():
        for end in ends:
            end.receive(count=16)
    return pairs


def boot_id(member):
    return UUID(member.run("cat", "/proc/sys/kernel/random/boot_id").stdout.strip())


def narrated_connection(server_host, client_host):
    server = server_host.start("cm_cases", "narrate-server", "0.0.0.0").wait_for("listening")
    client = client_host.start("cm_cases", "narrate-client", server_host.address)
    return server.wait_for(ESTABLISHED), client.wait_for(ESTABLISHED)


def test_partitions_and_rules_stop_the_ways_that_they_name(host):
    pairs = datagram_mesh(host.cluster("a,b,c"))
    for command, lost in [
            ("partition a b,c", "ab ba ac ca"), ("partition b c", "bc cb"),
            ("partition --one-way c a b", "ca cb ab"), ("heal", ""),
            ("fault add drop,host=a", "ab ac"), ("fault clear", ""),
            ("fault add drop,peer=c --host b", "bc"),
            ("fault add drop,host=a+b,peer=c,direction=rx", "bc ca cb")]:
        host.uroce(*command.split())
        check_ways(pairs, lost.split())


def test_a_qp_fails_in_a_long_partition_and_outlasts_a_short_one(host):
    puppets = [Puppet(member) for member in host.cluster("a,b")]
    doomed, _ = connect(*puppets, **IMPATIENT)
    patient, _ = connect(*puppets, timeout=18)
    doomed.perform(Op.WRITE)
    host.uroce("partition", "a", "b")
    doomed.perform(Op.WRITE, expect=Status.RETRY_EXC_ERR)
    explanation = " ".join(host.uroce("explain", "--host", "a").stdout.split())
    assert "A partition stops its packets to and from b" in explanation
    assert "on host b" in explanation
    patient.post(Op.WRITE)
    host.uroce("heal")
    assert patient.sent() == [Status.SUCCESS]
    assert doomed.peer.host.counters()["rx_write_requests"] == 2


def test_a_one_way_partition_delivers_a_request_and_loses_its_answer(host):
    requester, responder = connect(*map(Puppet, host.cluster("a,b")), **IMPATIENT)
    responder.receive()
    host.uroce("partition", "--one-way", "b", "a")
    requester.perform(Op.SEND, expect=Status.RETRY_EXC_ERR)
    assert responder.received() == [Status.SUCCESS]
    assert [listed["unreachable"] for listed in host.status()["hosts"]] == [[], ["a"]]


def test_a_partition_cuts_connection_management_but_not_tcp(host):
    a, b = host.cluster("a,b")
    server = b.start("cm_cases", "narrate-server", "0.0.0.0").wait_for("listening")
    host.uroce("partition", "a", "b")
    a.run("/usr/bin/python3", "-c", "import socket; s = socket.create_server(('b', 7000));"
          "socket.create_connection(('b', 7000))")
    client = a.start("cm_cases", "narrate-client", b.address)
    client.wait_until(lambda: a.counters()["tx_pkts"] >= 2, "a repeated request")
    assert b.counters()["rx_pkts"] == 0
    host.uroce("heal")
    for end in (client, server):
        end.wait_for(ESTABLISHED)


def test_multicast_reaches_every_host_on_its_side_of_a_partition(host):
    a, b, c = host.cluster("a,b,c")
    mckey = ["stdbuf", "-oL", "mckey", "-m", "239.77.0.1", "-b"]
    near, far = (member.start(*mckey, member.address).wait_for("joined") for member in (b, c))
    host.uroce("partition", "a", "c")
    a.run(*mckey, a.address, "-s")
    assert "data transfers complete" in near.finish().stdout
    assert far.status is None and c.counters()["rx_pkts"] == 0


def test_a_power_cut_kills_the_hosts_programs_and_no_others(host):
    a, b = host.cluster("a,b")
    family = b.start("sh", "-c", "env -i sleep 60 & echo $!; (setsid sleep 60 & echo $!);"
                     "uroce run --host a -- sh -c 'echo $$; exec sleep 60'; echo survived")
    family.wait_until(lambda: len(family.stdout.split()) == 3, "its children")
    scrubbed, detached, moved = family.stdout.split()
    neighbour, stopped = Puppet(a), Puppet(b)
    stopped.program.signal(signal.SIGSTOP)
    host.uroce("host", "b", "off")
    assert [process["pid"] for process in host.status()["processes"]] == [neighbour.pid]
    for program in (family, stopped.program):
        program.finish(-signal.SIGKILL)
    wait_for_end(scrubbed)
    wait_for_end(detached)
    assert process_state(moved) != "Z" and "survived" not in family.stdout
    assert_one_line(b.run("true", status=125), "host b is off", "uroce host b on")
    host.uroce("host", "a", "off")
    wait_for_end(moved)


def test_a_power_cut_finds_programs_that_have_lost_their_environment(host):
    _, b = host.cluster("a,b")
    retitle = ["perl", "-e", '$0 = "server: worker"; $| = 1; print "ready"; sleep 60']
    clear = ["env", "-i", "/bin/sh", "-c", "echo ready; exec /bin/sleep 60"]
    doomed = [b.start(*command).wait_for("ready") for command in (retitle, clear)]
    moved = b.start("uroce", "run", "--host", "a", "--", *retitle).wait_for("ready")
    nested = b.start("uroce", "run", "--host", "b", "--", *clear).wait_for("ready")
    host.uroce("host", "b", "off")
    for program in (*doomed, nested):
        program.finish(-signal.SIGKILL)
    assert moved.status is None
    host.uroce("host", "a", "off")
    moved.finish(-signal.SIGKILL)


def test_a_power_cut_ends_a_program_that_the_daemon_cannot_find(host):
    _, b = host.cluster("a,b")
    program = b.start("bash", "-c", "exec env -u UROCE_BOOT cm_cases narrate-server 0.0.0.0 231<&-")
    program.wait_for("listening")
    host.uroce("host", "b", "off")
    program.finish(-signal.SIGKILL)


def test_peers_hear_nothing_of_a_power_cut_until_they_ask(host):
    a, b = host.cluster("a,b")
    server, _ = narrated_connection(a, b)
    stale, _ = connect(Puppet(a), Puppet(b), **IMPATIENT)
    host.uroce("link", "b:uroce0", "down")
    host.uroce("link", "b:uroce0", "up")
    heard = a.counters()["rx_pkts"]
    boot_ids = {boot_id(a), boot_id(b)}
    host.uroce("host", "b", "off")
    assert [listed["power"] for listed in host.status()["hosts"]] == ["on", "off"]
    host.uroce("host", "b", "on")
    assert not any(b.counters().values())
    assert len(boot_ids) == 2 and boot_id(a) in boot_ids and boot_id(b) not in boot_ids
    time.sleep(RETRY_SECONDS)
    assert a.counters()["rx_pkts"] == heard and "DISCONNECTED" not in server.stdout
    stale.perform(Op.WRITE, expect=Status.RETRY_EXC_ERR)
    assert b.counters()["rx_roce_discards"] == 2
    # A host that knows nothing of a connection confirms its end, so this is no time-out.
    server.type()
    server.wait_for(DISCONNECTED)
    a.run("cm_cases", "rejected", b.address)
    b.start("cm_cases", "narrate-client", a.address).wait_for(ESTABLISHED)


@pytest.mark.parametrize("clustered", [False, True], ids=["plain", "cluster"])
def test_a_device_is_unplugged_and_plugged_in(host, clustered):
    member = host.cluster("a,b")[1] if clustered else host
    member.up()
    files = ["sh", "-c", "ls /dev/infiniband /sys/class/infiniband*/ /sys/devices/pci7572:00"]
    before = member.run(*files).stdout
    program = member.start("cm_cases", "replug", member.address).wait_for("ready")
    member.uroce("link", "uroce0", "remove")
    program.wait_for("removed")
    assert not re.search(r"uroce0|uverbs0|umad0|00\.0", member.run(*files).stdout)
    assert member.status()["devices"][0]["state"] == "REMOVED"
    assert_one_line(member.uroce("link", "uroce0", "up", status=1), "unplugged")
    member.uroce("link", "uroce0", "add")
    program.type()
    assert "was unplugged" in program.finish().stderr
    assert member.run(*files).stdout == before


@pytest.mark.parametrize("role", ["removal-blocked", "removal-unread"])
def test_unplugging_keeps_the_order_of_events(host, role):
    host.up()
    program = host.start("cm_cases", role, host.address, 10).wait_for("ready")
    host.uroce("link", "uroce0", "remove")
    program.finish()


def test_unplugging_disconnects_peers_and_spares_other_adapters(host):
    a, b = host.cluster("a,b:2")
    server, client = narrated_connection(a, b)
    b.uroce("link", "uroce0", "remove")
    client.wait_for("RDMA_CM_EVENT_DEVICE_REMOVAL")
    server.wait_for(DISCONNECTED)
    b.start("cm_cases", "narrate-client", a.address).wait_for(ESTABLISHED)
    assert b.counters("uroce1")["tx_pkts"]


def test_down_and_up_keep_to_a_host_that_the_option_names(host):
    def states():
        return [device["state"] for device in host.status()["devices"]]

    host.uroce("down", "--host", "b")
    a, b = host.cluster("a,b:2")
    server, client = narrated_connection(a, b)
    for _ in range(2):
        a.uroce("down", "--host", "b")
    client.wait_for("RDMA_CM_EVENT_DEVICE_REMOVAL")
    server.wait_for(DISCONNECTED)
    b.uroce("up")
    assert states() == ["ACTIVE", "REMOVED", "REMOVED"]
    host.uroce("up", "--host", "b")
    assert states() == ["ACTIVE"] * 3
    b.start("cm_cases", "narrate-client", a.address).wait_for(ESTABLISHED)
    host.uroce("host", "b", "off")
    host.uroce("down", "--host", "b")
    a.uroce("down")
    host.uroce("status", status=1)


def test_a_gid_moves_to_another_index(host):
    a, b = host.cluster("a,b")
    qp, peer = connect(Puppet(a), Puppet(b))
    host.uroce("fault", "add", "gid-move,host=b")
    assert peer.puppet.event()[0] == Event.GID_CHANGE
    qp.puppet.expect_events()
    assert [[gid["index"] for gid in device["gids"]] for device in host.status()["devices"]] == \
        [[0], [1]]
    qp.perform(Op.WRITE)
    assert b.run("cat", "/sys/class/infiniband/uroce0/ports/1/gids/0").stdout \
        == ":".join(["0000"] * 8) + "\n"
    RDMACM_UTILS["rping"].run(b, a)
    late = Qp(peer.puppet)
    late.puppet.tell("connect", endpoint=late.made.endpoint, ipv4=IPv4Address(a.address), qpn=1)
    assert "GID index 0 is not in use" in late.puppet.program.finish(1).stderr
    assert fired(host) == [1]


def test_a_rule_for_a_peer_takes_hold_when_a_qp_is_connected_to_it(host):
    a, b, c = map(Puppet, host.cluster("a,b,c", "--fault", "drop,peer=c"))
    near, _ = connect(a, b)
    near.perform(Op.WRITE)
    far, _ = connect(a, c, **IMPATIENT)
    far.perform(Op.WRITE, expect=Status.RETRY_EXC_ERR)
    near.perform(Op.WRITE)
    eventually(lambda: fired(host), [2])


def test_a_rule_on_the_responders_host_acts_on_a_requester_that_has_none(host):
    requester, _ = connect(*map(Puppet, host.cluster("a,b", "--fault", "nak=access,host=b")))
    requester.perform(Op.WRITE, 64 << 10, expect=Status.REM_ACCESS_ERR)


def copies_directly(server_host, client_host):
    write_lat = "ib_write_lat -F -s 8 -n 200".split()
    server = server_host.start(*write_lat)
    server_host.wait_for_tcp_listener(server, PERFTEST_PORT)
    client = client_host.run("strace", "-f", "-e", "trace=process_vm_writev", *write_lat,
                             server_host.address)
    server.finish()
    return "process_vm_writev" in client.stderr


def test_only_a_hosts_own_rules_cost_it_the_direct_copy(host):
    a, b, *_ = host.cluster("a,b,c,d", "--fault", "drop,host=c", "--fault", "drop,peer=d")
    host.uroce("partition", "a,b,c", "d")
    # On a crowded machine, a whole run can pass with no chance for a copy.
    wait_until(lambda: copies_directly(b, a), "a direct copy", timeout=60)
    host.uroce("fault", "add", "drop=0,host=b")
    assert not copies_directly(b, a)
