"""A peer without uroce, which sends RoCEv2 packets that no sound requester would."""
import ctypes
import os
import socket
from concurrent.futures import ThreadPoolExecutor

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP

from sniffing import ROCE_PORT

CLONE_NEWNET = 0x40000000
IP_MTU_DISCOVER, IP_PMTUDISC_DO = 10, 2
IP_AND_UDP_BYTES = 28


def socket_on(host):
    """A socket stays in the namespace where it was made, so only a passing thread enters it."""
    def make():
        with open(f"/proc/{host.pid}/ns/net") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return socket.socket(socket.AF_INET, socket.SOCK_DGRAM)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


class RawPeer:
    def __init__(self, host, target):
        self.address, self._target = host.address, target.address
        self._socket = socket_on(host)
        # This gives DF and IP ID 0, so the ICRC is known beforehand.
        self._socket.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
        self._socket.settimeout(10)
        self._socket.bind((self.address, ROCE_PORT))

    def send(self, body=b"", **bth):
        packet = (IP(src=self.address, dst=self._target, id=0, flags="DF") /
                  UDP(sport=ROCE_PORT, dport=ROCE_PORT) / BTH(**bth) / body)
        self._socket.sendto(bytes(packet)[IP_AND_UDP_BYTES:], (self._target, ROCE_PORT))

    def receive(self):
        """The next packet, from its BTH up to its ICRC."""
        return self._socket.recv(8192)[:-4]

    def close(self):
        self._socket.close()
