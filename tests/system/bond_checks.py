"""What must hold for a bond of any form. The guest runs these too, so they need no pytest."""
from bonds import placement, statistics
from member_capture import (DREP, DREQ, REP, REQ, RTU, by_connection_end, cm_message,
                            record_members)
from observing import device, eventually
from puppets import Event, Op, Puppet, Qp, connect
from transfers import Transfer

MANY = 64
CYCLES = 20


def run_connections(bond, count):
    server = bond.server.start("cm_cases", "serve", bond.server.address, count)
    server.wait_for("listening")
    bond.client.run("cm_cases", "connect", bond.server.address, count)
    server.finish()


def many_qps(bond, count=MANY, **options):
    """Each side's QPs reach INIT in a row, which matters when both share a device."""
    sides = [[Qp(puppet, **options) for _ in range(count)]
             for puppet in (Puppet(bond.client), Puppet(bond.server))]
    for ours, theirs in (sides, sides[::-1]):
        for qp, peer in zip(ours, theirs):
            qp.connect(peer)
    return sides


def check_connections_keep_to_one_member(bond):
    def all_ended(packets):
        return [cm_message(packet) for packet in packets].count(DREP) >= MANY

    with record_members(bond.server, all_ended) as packets:
        run_connections(bond, MANY)
    ends = by_connection_end(packets).values()
    for host, messages in [(bond.client, {REQ, RTU, DREQ}), (bond.server, {REP, DREP})]:
        sent = [end for end in ends if end[0].source == host.address]
        assert len(sent) == MANY, len(sent)
        for end in sent:
            assert {cm_message(packet) for packet in end} >= {None, *messages}, end
            assert len({packet.member for packet in end}) == 1, end
        assert {end[0].member for end in sent} == set(bond.members)


def check_qps_use_the_member_in_status(bond):
    """Returns the members of the client's QPs."""
    sides = many_qps(bond)
    with record_members(bond.server, lambda packets: len(packets) >= 4 * MANY) as packets:
        for qp in sides[0]:
            qp.perform(Op.WRITE)
            qp.perform(Op.READ)
    used = [[{packet.member for packet in packets
              if (packet.source, packet.qpn) == (qp.host.address, qp.peer.qpn)} for qp in qps]
            for qps in sides]
    for qps, members in zip(sides, used):
        assert members == [{active} for _, active in placement(qps)], (members, placement(qps))
        assert set().union(*members) == set(bond.members)
    return [member for member, in used[0]]


def wait_for_traffic(stream, bond, members):
    before = bond.packets_sent()
    stream.client.wait_until(
        lambda: all(count > before[name] + 10 for name, count in bond.packets_sent().items()
                    if name in members), f"traffic on {members}")


def check_transfer_survives_failovers(bond):
    """Returns how many failovers the client counted."""
    before = statistics(bond.client)["failovers"]
    # With this many QPs, the kernel's hash too puts some on each member.
    stream = Transfer(bond.hosts, "stream", "--until-input", "--qps", 16, "--size", "8K",
                      "--timeout", bond.ack_timeout)
    stream.client.wait_for("streaming", timeout=60)
    for _ in range(CYCLES):
        for member in bond.members:
            wait_for_traffic(stream, bond, [member])
            bond.set(member, "down")
            wait_for_traffic(stream, bond, set(bond.members) - {member})
            bond.set(member, "up")
    stream.client.type()
    assert stream.finish()["bytes"] > 0
    failovers = statistics(bond.client)["failovers"] - before
    assert failovers > 0
    return failovers


def check_connections_succeed_while_a_member_is_down(bond):
    for member in bond.members:
        bond.set(member, "down")
        run_connections(bond, 8)
        bond.set(member, "up")


def live_rate(host):
    port = device(host)
    return port["rate_gbps"] if port["state"] == "ACTIVE" else None


def check_port_lives_as_long_as_one_member(bond):
    first, second = bond.members
    a, _ = connect(Puppet(bond.client), Puppet(bond.server), timeout=16)
    for member, state, rate, events in [(first, "down", 100, []),
                                        (second, "down", None, [(Event.PORT_ERR, 1)]),
                                        (first, "up", 100, [(Event.PORT_ACTIVE, 1)]),
                                        (second, "up", 200, [])]:
        bond.set(member, state)
        eventually(lambda: live_rate(bond.client), rate)
        a.puppet.expect_events(*events)
        if rate:
            a.perform(Op.WRITE)
