"""Networks for the connection tests, beyond those that the testbed makes."""
import pytest

LINKS = pytest.mark.parametrize("link", ["shm", "wire"])


def addressed_pair(bed, link):
    """A server's host and a client's host that have real addresses; libfabric skips loopback."""
    if link == "wire":
        return bed.wire_pair()
    host = bed.addressed_host()
    return host, host


def switched_hosts(bed, count):
    """Hosts at 10.77.0.1, .2 and so on, each with a device on an eth0 that leads to one bridge."""
    switch = bed.host()
    switch.admin("ip", "link", "add", "name", "switch", "up", "type", "bridge")
    hosts = [bed.host() for _ in range(count)]
    for number, host in enumerate(hosts, 1):
        switch.admin("ip", "link", "add", "name", f"port{number}", "up", "master", "switch",
                     "type", "veth", "peer", "name", "eth0", "index", 100, "netns", host.pid)
        bed.configure(host, "eth0", 0, number)
        bed.wait_for_carrier(host, "eth0")
        host.options = ["--netdev", "eth0"]
    return hosts
