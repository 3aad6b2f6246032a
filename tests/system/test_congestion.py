"""Congestion marks slow a sender for as long as they last, and loss does not swamp a path."""
import time

from observing import eventually
from puppets import MTU, Op, connect, start_puppets
from sniffing import decode, sniff
from transfers import Transfer, transfer

MIB = 1 << 20
CNP_OPCODE = 0x81
ECN_CAPABLE = {"1", "2"}
# Only packets that are ECN-capable get the mark, as in a switch.
MARKING = ("table ip congestion { chain in { type filter hook prerouting priority 0;"
           "udp dport 4791 ip ecn != not-ect ip ecn set ce; }; }")


def bytes_a_second(host):
    start, before = time.monotonic(), host.counters()["rx_bytes"]
    time.sleep(0.5)
    return (host.counters()["rx_bytes"] - before) / (time.monotonic() - start)


def test_data_packets_are_ecn_capable(wire):
    with sniff(wire) as capture:
        transfer(wire, "stream", "--bytes", "256K")
    marks = {mark for mark, length in decode(capture, "ip.dsfield.ecn", "ip.len")
             if int(length) > MTU}
    assert marks and marks <= ECN_CAPABLE


def test_mark_by_nftables_is_answered_with_a_cnp(wire):
    a, b = connect(*start_puppets(wire))
    b.host.admin("nft", MARKING)
    with sniff(wire) as capture:
        a.perform(Op.WRITE)
        eventually(lambda: a.host.counters()["rp_cnp_handled"], 1)
    packets = decode(capture, "infiniband.bth.opcode", "ip.dst", "infiniband.bth.destqp")
    assert [(address, int(qpn, 0)) for opcode, address, qpn in packets
            if int(opcode) == CNP_OPCODE] == [(a.host.address, a.qpn)]


def test_cnps_are_paced_for_each_qp(pair):
    puppets = start_puppets(pair)
    server, client = pair
    senders = [connect(*puppets)[0] for _ in range(2)]
    for sender in senders * 3:  # opens their windows, so that each message is one burst
        sender.perform(Op.WRITE, 64 * MTU)
    client.uroce("fault", "add", "ecn,opcode=write")
    for sender in senders:
        sender.perform(Op.WRITE, 64 * MTU)
    counters = server.counters()
    assert counters["np_ecn_marked_roce_packets"] == 128
    assert 2 <= counters["np_cnp_sent"] <= 64
    eventually(lambda: client.counters()["rp_cnp_handled"], counters["np_cnp_sent"])


def test_marks_slow_a_flow_until_they_stop(wire):
    server, client = wire
    for host in wire:
        host.up()
    stream = Transfer(wire, "stream", "--until-input")
    stream.client.wait_for("streaming")
    free = bytes_a_second(server)
    assert client.counters()["rp_cnp_handled"] == 0
    server.admin("nft", MARKING)
    stream.client.wait_until(lambda: client.counters()["rp_cnp_handled"] > 100, "notifications")
    marked = bytes_a_second(server)
    assert 0 < marked < free / 2
    server.admin("nft", "delete table ip congestion")
    stream.client.wait_until(lambda: bytes_a_second(server) > 2 * marked, "the flow to recover")
    stream.client.type()
    assert stream.finish()["bytes"] > 0


def test_narrow_path_is_not_swamped_by_retransmissions(wire):
    server, client = wire
    # A cap on arrivals cannot hold the sender back, so it drops what its queue cannot take.
    server.up("--fault", "rate=100mbit,direction=rx")
    client.up()
    transfer(wire, "single", "--op", "write", "--size", "16M")
    assert client.counters()["tx_bytes"] < 2 * 16 * MIB


def test_lossy_path_is_not_swamped_by_retransmissions(pair):
    for host in set(pair):
        host.up("--fault", "drop=2%,seed=3")
    transfer(pair, "single", "--op", "write", "--size", "16M")
    counters = pair[1].counters()
    assert counters["recoverable_errors"] > 10
    assert counters["tx_bytes"] < 3 * 16 * MIB
