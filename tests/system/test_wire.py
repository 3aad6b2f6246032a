"""RoCEv2 on a veth pair, judged by decoders that are not ours."""
import zlib

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.utils import rdpcap

from sniffing import ROCE_PORT, SENDER_PORT, decode, send_datagrams, sniff, switch_off
from testbed import wait_until
from transfers import Transfer, transfer

MIB = 1 << 20
# Every SEND and WRITE; on RC also READ, atomics, their answers and SEND with invalidate.
RC_OPCODES = {*range(0x00, 0x15), 0x16, 0x17}
UC_OPCODES = set(range(0x20, 0x2c))
UD_OPCODES = {0x64, 0x65}
ATOMIC_WRITE = 0x1d
RETRANSMISSION_COUNTERS = ("recoverable_errors", "local_ack_timeout_err", "packet_seq_err",
                           "implied_nak_seq_err", "out_of_sequence", "rx_roce_discards")


@pytest.fixture
def kept(wire):
    """The wire, with devices that keep their counters."""
    for host in wire:
        host.up()
    return wire


def roce_frames(path):
    return [frame for frame in rdpcap(str(path)) if frame[UDP].dport == ROCE_PORT]


def ipv6_icrc(packet):
    """scapy has none for IPv6. The fields that a router may change count as all ones."""
    masked = bytearray(packet[:-4])
    masked[0] |= 0x0f
    for offset in (1, 2, 3, 7, 46, 47, 52):
        masked[offset] = 0xff
    return zlib.crc32(b"\xff" * 8 + masked).to_bytes(4, "little")


def test_tshark_decodes_every_opcode(wire):
    with sniff(wire) as capture:
        for qp_type in ("rc", "uc", "ud"):
            transfer(wire, "matrix", "--type", qp_type, "--size", 3073)
    packets = decode(capture, "infiniband.bth.opcode", "_ws.malformed", "frame.len")
    assert {int(opcode) for opcode, _, _ in packets} == \
        RC_OPCODES | UC_OPCODES | UD_OPCODES | {ATOMIC_WRITE}
    assert not [packet for packet in packets if packet[1]]
    assert max(int(length) for _, _, length in packets) <= 1514


def test_scapy_computes_the_same_icrc(wire):
    with sniff(wire) as capture:
        transfer(wire, "stream", "--bytes", "512K", "--size", "80K")
        transfer(wire, "fetch-add", "--count", 10)
        transfer(wire, "matrix", "--type", "ud", "--size", 4)
    frames = roce_frames(capture)
    assert len(frames) > 512
    for frame in frames:
        assert frame[BTH].compute_icrc(b"") == frame.original[-4:], frame.summary()


def test_ipv6_packets_decode_and_have_the_right_icrc(wire):
    with sniff(wire) as capture:
        transfer(wire, "stream", "--bytes", "512K", ipv6=True)
    frames = roce_frames(capture)
    assert len(frames) > 512
    for frame in frames:
        assert ipv6_icrc(frame[IPv6].original) == frame.original[-4:], frame.summary()
    assert set(decode(capture, "ipv6.src", "_ws.malformed")) == {(h.address6, "") for h in wire}


@pytest.mark.parametrize("qp_type", ["rc", "uc", "ud"])
def test_transfer_over_ipv6(kept, qp_type):
    assert transfer(kept, "matrix", "--type", qp_type, "--size", "33K", ipv6=True)["messages"] > 100


@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_source_port_follows_the_flow_label(kept, ipv6):
    labels = {0x00001: 0xc001, 0x12345: 0xe341, 0xfffff: 0xffc0}
    with sniff(kept) as capture:
        for label in labels:
            transfer(kept, "stream", "--bytes", "64K", "--flow-label", label, ipv6=ipv6)
    ports = [int(port) for port, in decode(capture, "udp.srcport")]
    assert list(dict.fromkeys(ports)) == list(labels.values())


@pytest.mark.parametrize("features", [("tx-udp-segmentation", "gso", "gro"), ("tx", "rx", "sg")],
                         ids=["segmentation", "checksums"])
def test_interface_without_offloads(kept, features):
    switch_off(kept, *features)
    assert transfer(kept, "stream", "--bytes", "16M")["bytes"] >= 16 * MIB
    assert [host.counters()["rx_roce_errors"] for host in kept] == [0, 0]


def test_jumbo_frames(bed):
    hosts = bed.wire_pair(mtu=9000)
    with sniff(hosts) as capture:
        transfer(hosts, "stream", "--bytes", "1M")
    assert 4096 < max(int(length) for length, in decode(capture, "udp.length")) < 4200


def test_many_processes_share_the_port(kept):
    streams = [Transfer(kept if number % 2 else kept[::-1], "stream", "--until-input", "--qps", 2,
                        "--seed", number, port=18600 + number) for number in range(6)]
    for stream in streams:
        stream.client.wait_for("streaming")
    # One by one, so that the others must outlive each departure.
    for stream in streams:
        stream.client.type()
        assert stream.finish()["bytes"] > 0


def test_malformed_packets_are_dropped_and_counted(kept):
    server, client = kept

    def with_icrc(**fields):
        packet = (IP(src=client.address, dst=server.address, id=0, flags="DF") /
                  UDP(sport=SENDER_PORT, dport=ROCE_PORT) / BTH(dqpn=0xabcdef, **fields))
        return bytes(packet)[28:]

    def errors():
        counters = server.counters()
        return counters["rx_roce_errors"], counters["rx_roce_discards"]

    for_nobody = with_icrc(opcode=0x04)
    damaged = {
        "shorter than a BTH": for_nobody[:5],
        "without an ICRC": for_nobody[:12],
        "wrong ICRC": for_nobody[:-1] + bytes([for_nobody[-1] ^ 0x80]),
        "wrong version": with_icrc(opcode=0x04, version=1),
        "padding without a payload": with_icrc(opcode=0x04, padcount=3),
        "WRITE without its RETH": with_icrc(opcode=0x0a),
    }
    for count, (fault, packet) in enumerate(damaged.items(), 1):
        send_datagrams(client, server, ROCE_PORT, [packet])
        wait_until(lambda: errors() == (count, 0), f"a packet to be counted: {fault}")
    send_datagrams(client, server, ROCE_PORT, [for_nobody])
    wait_until(lambda: errors() == (len(damaged), 1), "a packet for no QP to be counted")
    assert server.counters()["rx_icrc_encapsulated"] >= 1
    assert server.counters()["tx_pkts"] == 0
    assert transfer(kept, "stream", "--bytes", "1M")["bytes"] >= MIB


@pytest.mark.parametrize("operation", ["write", "read"])
def test_default_socket_buffers_do_not_overflow(wire, operation):
    for host in wire:
        host.env["UROCE_SOCKET_BUFFER"] = "212992"
        host.up()
    transfer(wire, "single", "--op", operation, "--size", "64M")
    for host in wire:
        counters = host.counters()
        assert counters["rx_pkts"] > 0
        assert {name: counters[name] for name in RETRANSMISSION_COUNTERS if counters[name]} == {}
