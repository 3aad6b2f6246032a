"""Sending datagrams of our own across a veth pair, and recording what crosses it."""
import signal
import subprocess
from contextlib import contextmanager

ROCE_PORT = 4791
SENDER_PORT = 50000
DISCARD_PORT = 9
END_MARK = b"the capture ends here"
# Option 10 is IP_MTU_DISCOVER. Its value 2 gives DF and IP ID 0, so the ICRC is known beforehand.
SENDER = f"""
import socket, sys
address, port, *payloads = sys.argv[1:]
sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
sender.setsockopt(socket.IPPROTO_IP, 10, 2)
sender.bind(("", {SENDER_PORT}))
for payload in payloads:
    sender.sendto(bytes.fromhex(payload), (address, int(port)))
"""


def send_datagrams(source, target, port, payloads):
    source.spawn("python3", "-c", SENDER, target.address, port,
                 *(payload.hex() for payload in payloads)).finish()


def switch_off(hosts, *features):
    for host in hosts:
        host.admin("ethtool", "-K", "eth0", *(word for name in features for word in (name, "off")))


@contextmanager
def sniff(hosts):
    """Yields the path of a capture, complete once the block ends, of packets as on a cable."""
    here, there = hosts
    path = here.folder / "eth0.pcap"
    switch_off(hosts, "tx-udp-segmentation", "gro")
    dumpcap = here.spawn("dumpcap", "-q", "-P", "-B", 32, "-i", "eth0", "-f", "udp", "-w", path,
                         root=True).wait_for("File:")
    yield path
    # dumpcap loses what the kernel still holds when it is stopped.
    send_datagrams(there, here, DISCARD_PORT, [END_MARK])
    dumpcap.wait_until(lambda: END_MARK in path.read_bytes(), "the end of the capture")
    dumpcap.signal(signal.SIGINT)
    dumpcap.finish()


def decode(path, *fields):
    """tshark's value of each field, a tuple for each RoCE packet."""
    # These heuristics take random payloads for their own protocols, and then find them malformed.
    guesses = ("rpcordma", "smb_direct", "infiniband_sdp", "iser", "nvme-rdma", "smc", "lnet",
               "fcoib", "infiniband.eoib")
    command = ["tshark", "-n", "-r", path, "-Y", f"udp.dstport == {ROCE_PORT}", "-T", "fields",
               "--disable-heuristic=eth_over_ib",
               *(f"--disable-protocol={name}" for name in guesses),
               *(f"-e{name}" for name in fields)]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    return [tuple(line.split("\t")) for line in output.splitlines()]
