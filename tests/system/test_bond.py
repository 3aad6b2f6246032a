"""Bonds of interfaces and of simulated members: affinity, failover and refusals."""
import re
import time
from collections import Counter

import pytest

import bond_checks
from bond_checks import MANY, many_qps, run_connections
from bonds import (InterfaceBond, SimulatedBond, bond_options, member_counts, member_states,
                   placement, routed_hosts, statistics)
from observing import device, eventually
from puppets import UD, Op, Puppet, Status, connect
from readers import PORT
from transfers import Transfer


@pytest.fixture(params=[InterfaceBond, SimulatedBond], ids=["interfaces", "simulated"])
def bond(request, bed):
    return request.param(bed)


def members_used(host, action, *arguments):
    before = member_counts(host)
    action(*arguments)
    return {name for name, count in member_counts(host).items() if count > before[name]}


def test_connections_keep_to_one_interface(bed):
    bond_checks.check_connections_keep_to_one_member(InterfaceBond(bed))


def test_connections_keep_to_one_simulated_member(bed):
    # Both directions have the same addresses and flow label, and so the same member.
    bond = SimulatedBond(bed)
    used = [members_used(bond.client, run_connections, bond, 1) for _ in range(24)]
    assert all(len(members) == 1 for members in used)
    assert set().union(*used) == set(bond.members)


def test_plain_qps_take_interfaces_in_turn(bed):
    members = bond_checks.check_qps_use_the_member_in_status(InterfaceBond(bed))
    assert Counter(members) == {"eth0": 32, "eth1": 32}
    assert members == members[:2] * 32


@pytest.mark.parametrize("count", [2, 8])
def test_plain_qps_take_simulated_members_in_turn(bed, count):
    bond = SimulatedBond(bed, count)
    qps, _ = many_qps(bond)
    for qp in qps:
        qp.perform(Op.WRITE)
    share = MANY // count
    assert Counter(placement(qps)) == {(member, member): share for member in bond.members}
    for name, each in [("tx_pkts", 2), ("rx_pkts", 2), ("tx_bytes", 172), ("rx_bytes", 172)]:
        assert member_counts(bond.client, name) == dict.fromkeys(bond.members, each * share)
    assert device(bond.client)["rate_gbps"] == 100 * count


def test_flow_label_replaces_the_rotation(bond):
    puppets = Puppet(bond.client), Puppet(bond.server)
    chosen = set()
    for label in range(1, 0x2000, 0x333):
        qps = [connect(*puppets, flow_label=label)[0] for _ in range(2)]
        (member, _), = set(placement(qps))
        assert members_used(bond.client, qps[0].perform, Op.WRITE) == {member}
        chosen.add(member)
    assert chosen == set(bond.members)


def test_datagram_qp_keeps_its_turn_whatever_the_address(bond):
    qps, _ = many_qps(bond, 4, type=UD, flow_label=0x12345)
    members = [member for member, _ in placement(qps)]
    assert set(members) == set(bond.members)
    for qp, member in zip(qps, members):
        assert members_used(bond.client, qp.perform, Op.SEND) == {member}


def test_only_a_dead_members_qps_move_evenly_and_reproducibly(bed):
    bond = SimulatedBond(bed, 4)
    qps, _ = many_qps(bond, 24)
    home, outcomes = placement(qps), []
    for _ in range(2):
        bond.set("member1", "down")
        outcomes.append(placement(qps))
        used = members_used(bond.client, lambda: [qp.perform(Op.WRITE) for qp in qps])
        assert used == {"member0", "member2", "member3"}
        bond.set("member1", "up")
        assert placement(qps) == home
    assert outcomes[0] == outcomes[1]
    assert Counter(pair for pair in outcomes[0] if pair[0] != pair[1]) == \
        {("member1", member): 2 for member in used}


def test_transfer_survives_failovers(bond):
    assert bond_checks.check_transfer_survives_failovers(bond) == 2 * bond_checks.CYCLES


def test_connections_succeed_while_a_member_is_down(bond):
    bond_checks.check_connections_succeed_while_a_member_is_down(bond)


def test_port_lives_as_long_as_one_member(bond):
    bond_checks.check_port_lives_as_long_as_one_member(bond)


def test_link_command_takes_an_interface_out_without_root(bed):
    bond = InterfaceBond(bed)
    stream = Transfer(bond.hosts, "stream", "--until-input", "--qps", 4)
    stream.client.wait_for("streaming")
    # The peer sees no change of carrier, so this tests that its packets still get through.
    bond.client.uroce("link", "eth0", "down")
    assert member_states(bond.client) == {"eth0": "down", "eth1": "up"}
    bond_checks.wait_for_traffic(stream, bond, ["eth1"])
    assert members_used(bond.client, run_connections, bond, 4) == {"eth1"}
    stream.client.type()
    assert stream.finish()["bytes"] > 0


def test_dying_member_loses_its_packets_in_flight(bed):
    bond = SimulatedBond(bed)
    a, _ = connect(Puppet(bond.client), Puppet(bond.server), timeout=18)
    (member, _), = placement([a])
    bond.client.uroce("fault", "add", "delay=500ms,count=1")
    a.post(Op.WRITE)
    bond.set(member, "down")
    assert a.sent() == [Status.SUCCESS]
    counters = bond.client.counters()
    assert counters["recoverable_errors"] >= 1  # sent again as the map changed
    assert (counters["local_ack_timeout_err"], counters["duplicate_request"]) == (0, 0)


def test_flapping_member_does_not_thrash_the_map(bed):
    bond = SimulatedBond(bed)
    bond.client.spawn("sh", "-ec", "for i in $(seq 20); do uroce link member0 down;"
                      "uroce link member0 up; done").finish()
    assert 1 <= statistics(bond.client)["failovers"] <= 5
    eventually(lambda: member_states(bond.client)["member0"], "up")


def test_member_that_lost_its_carrier_waits_for_the_kernels_next_arp_request(bed):
    bond = InterfaceBond(bed)
    bond.set("eth0", "down")
    start = time.monotonic()
    bond.set("eth0", "up")
    assert time.monotonic() - start > 1


def test_members_show_in_sysfs_and_prometheus(bed):
    bond = SimulatedBond(bed, 3)
    host = bond.client
    run_connections(bond, 8)
    bond.set("member2", "down")
    assert host.run("cat", f"{PORT}/rate").stdout.startswith("200 Gb/sec")
    page = host.uroce("stat", "--prometheus").stdout
    samples = re.findall(r'(?m)^\w*tx_bytes\w*\{.*member="(\w+)".*\} (\d+)$', page)
    assert {name: int(value) for name, value in samples} == member_counts(host, "tx_bytes")
    assert re.search(r"(?m)^\w*failovers\w*\{.*\} 1$", page)


@pytest.mark.parametrize("options, words", [
    ("--bond eth0,eth7 --address 10.77.100.1", ["eth7"]),
    ("--bond eth0,eth0 --address 10.77.100.1", ["eth0", "repeated"]),
    ("--bond eth0,eth1 --address 10.77.100.9", ["10.77.100.9"]),
    ("--bond eth0,eth1", ["--address"]), ("--bond eth0", ["2 to 8"]), ("--bond 1", ["2 to 8"]),
    ("--bond 9", ["2 to 8"]), ("--bond 2 --address 10.77.100.1", ["--address"]),
])
def test_bad_bond_is_refused_with_the_cause(bed, options, words):
    host, _ = routed_hosts(bed)
    refusal = host.uroce("run", *options.split(), "--", "echo", "started", status=125)
    assert refusal.stdout == "" and all(word in refusal.stderr for word in words), refusal.stderr


def test_differing_mtus_are_refused(bed):
    host, _ = routed_hosts(bed)
    host.admin("ip", "link", "set", "eth1", "mtu", 9000)
    refusal = host.uroce("run", *bond_options(host), "--", "true", status=125)
    assert all(word in refusal.stderr for word in ("MTU", "eth1", "1500", "9000")), refusal.stderr


def test_sound_bond_gets_no_warning(bed):
    host, _ = routed_hosts(bed)
    assert host.uroce("up", *bond_options(host)).stderr == ""


def test_strict_rp_filter_gets_a_warning_with_the_cure(bed):
    host, _ = routed_hosts(bed)
    host.admin("sh", "-ec", "ip route replace 10.77.100.2/32 via 10.77.0.2;"
               "echo 1 >/proc/sys/net/ipv4/conf/eth1/rp_filter")
    warning = host.uroce("up", *bond_options(host)).stderr
    assert all(word in warning for word in ("eth1", "rp_filter", "sysctl")), warning


def test_member_without_a_route_gets_a_warning(bed):
    host, _ = routed_hosts(bed)
    host.admin("sh", "-ec", "ip route replace 10.77.100.2/32 via 10.77.0.2;"
               "ip address flush dev eth1")
    warning = host.uroce("up", *bond_options(host)).stderr
    assert "eth1" in warning and "route" in warning
