"""Which member of a bond each packet crossed. It needs no tshark, which is slow in a guest."""
import signal
import socket
import struct
from collections import defaultdict, namedtuple
from contextlib import contextmanager

from bonds import INTERFACES
from testbed import wait_until

REQ, REP, RTU, DREQ, DREP = 0x10, 0x13, 0x14, 0x15, 0x16
# Offsets in an Ethernet frame with IPv4.
SOURCE, DESTINATION, BTH, MAD, CM = 26, 30, 42, 62, 86

Packet = namedtuple("Packet", "member source destination qpn frame")


def number_at(frame, offset, size):
    return int.from_bytes(frame[offset:offset + size], "big")


def frames(path):
    data, offset = path.read_bytes(), 24
    while offset + 16 <= len(data):
        length, = struct.unpack_from("=I", data, offset + 8)
        offset += 16 + length
        if offset <= len(data):
            yield data[offset - length:offset]


def packets_in(paths):
    return [Packet(member, *(socket.inet_ntoa(frame[at:at + 4]) for at in (SOURCE, DESTINATION)),
                   number_at(frame, BTH + 5, 3), frame)
            for member, path in paths.items() for frame in frames(path)]


@contextmanager
def record_members(host, complete):
    """Yields a list that holds the packets after the block, once `complete` accepts them."""
    paths = {member: host.folder / f"{member}.pcap" for member in INTERFACES}
    recorders = [host.spawn("dumpcap", "-q", "-P", "-i", member, "-f", "ip and udp dst port 4791",
                            "-w", path, root=True) for member, path in paths.items()]
    for recorder in recorders:
        recorder.wait_for("File:", timeout=60)
    packets = []
    yield packets
    wait_until(lambda: complete(packets_in(paths)), "the last packets")
    for recorder in recorders:
        recorder.signal(signal.SIGINT)
        recorder.finish()
    packets += packets_in(paths)


def cm_message(packet):
    return number_at(packet.frame, MAD + 16, 2) if packet.qpn == 1 else None


def by_connection_end(packets):
    """The packets that each end of each connection sent, CM messages and data together."""
    def local_id(packet):
        return packet.source, number_at(packet.frame, CM, 4)

    client_qpns = {local_id(packet): number_at(packet.frame, CM + 32, 3) for packet in packets
                   if cm_message(packet) == REQ}
    senders = {}  # by the address and QP number to which they send data
    for reply in (packet for packet in packets if cm_message(packet) == REP):
        client = reply.destination, number_at(reply.frame, CM + 4, 4)
        senders[reply.source, number_at(reply.frame, CM + 12, 3)] = client
        senders[reply.destination, client_qpns[client]] = local_id(reply)
    ends = defaultdict(list)
    for packet in packets:
        end = local_id(packet) if cm_message(packet) else senders[packet.destination, packet.qpn]
        ends[end].append(packet)
    return ends
