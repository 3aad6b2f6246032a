"""Packets by the thousand from one test host to another, faster than scapy can make them."""
import random
import socket
import struct
import time
import zlib

from raw_peer import IP_MTU_DISCOVER, IP_PMTUDISC_DO, socket_on
from sniffing import ROCE_PORT

UD_SEND_ONLY, GSI_QPN, GSI_QKEY = 0x64, 1, 0x80010000
MAD_SIZE = 256
TCP_PORT_SPACE, MTU_1024 = 0x0106, 3


class Flood:
    def __init__(self, host, target):
        self._hosts = host, target
        self._addresses = [socket.inet_aton(end.address) for end in self._hosts]
        self._random = random.Random(1)

    def _sealed(self, mad, port):
        packet = struct.pack("!BBHIIII", UD_SEND_ONLY, 0, 0xffff, GSI_QPN, 0, GSI_QKEY,
                             GSI_QPN) + mad.ljust(MAD_SIZE, b"\0")
        udp_length = 8 + len(packet) + 4
        # The ICRC covers the headers with ones in every field that may change on the way.
        ip = struct.pack("!BBHHHBBH4s4s", 0x45, 0xff, 20 + udp_length, 0, 0x4000, 0xff,
                         socket.IPPROTO_UDP, 0xffff, *self._addresses)
        udp = struct.pack("!HHHH", port, ROCE_PORT, udp_length, 0xffff)
        covered = b"\xff" * 8 + ip + udp + packet[:4] + b"\xff" + packet[5:]
        return packet + struct.pack("<I", zlib.crc32(covered))

    def _send(self, count, make):
        host, target = self._hosts
        with socket_on(host) as sender:
            sender.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
            sender.settimeout(10)
            sender.bind((host.address, 0))
            for number in range(1, count + 1):
                sender.sendto(make(number, sender.getsockname()[1]), (target.address, ROCE_PORT))
                if number % 50 == 0:  # or the socket would drop most before uroce saw them
                    time.sleep(0.001)

    def _request(self, number, port):
        source, target = self._addresses
        body = bytearray(140)
        struct.pack_into("!I4xQ16xI", body, 0, number, TCP_PORT_SPACE << 16 | port, number << 8)
        body[50] = MTU_1024 << 4
        struct.pack_into("!10xH4s10xH4s", body, 56, 0xffff, source, 0xffff, target)
        header = struct.pack("!BBBB4xQH6x", 1, 7, 2, 3, number, 0x10)
        return header + body + struct.pack("!BBH12x4s12x4s", 0, 0x40, 40000, source, target)

    def requests(self, count, port):
        """Connection requests, each from another QP."""
        self._send(count, lambda number, ours: self._sealed(self._request(number, port), ours))

    def mads(self, count):
        """Random bytes behind the start of a performance query, a CM message or neither."""
        starts = [b"\x01\x04\x01\x01", b"\x01\x07\x02\x03", b""]
        self._send(count, lambda number, ours: self._sealed(
            (starts[number % 3] + self._random.randbytes(MAD_SIZE))[:MAD_SIZE], ours))

    def garbage(self, count):
        self._send(count, lambda *_: self._random.randbytes(self._random.randrange(1, 1400)))
