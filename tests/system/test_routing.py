"""What the kernel's IP stack does to RoCE: routes, flow label leases and multicast scopes."""
import pytest

from exchanges import PERFTEST_PORT, symmetric
from sniffing import decode, sniff
from transfers import gid_index, transfer

ROUTE_HOP_LIMIT = 17
# What `ping -6 -F LABEL` does. Option 32 is IPV6_FLOWLABEL_MGR: get, exclusive, create.
LEASE_HOLDER = """
import socket, struct, sys
holder = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
request = socket.inet_pton(socket.AF_INET6, sys.argv[1]) + struct.pack("!I", int(sys.argv[2]))
holder.setsockopt(socket.IPPROTO_IPV6, 32, request + struct.pack("BBH8x", 0, 1, 1))
print("leased", flush=True)
input()
"""


@pytest.fixture
def routed(bed):
    """Two hosts on different subnets, with a router between them."""
    router, hosts = bed.host(), (bed.host(), bed.host())
    router.admin("sh", "-ec", "cd /proc/sys/net; echo 1 >ipv4/ip_forward;"
                 "echo 1 >ipv6/conf/all/forwarding")
    for subnet, host in enumerate(hosts, 1):
        port = f"port{subnet}"
        router.admin("ip", "link", "add", "name", port, "type", "veth", "peer", "name", "eth0",
                     "index", 100, "netns", host.pid)
        bed.configure(router, port, subnet, 1)
        bed.configure(host, "eth0", subnet, 2)
        bed.wait_for_carrier(host, "eth0")
        for gateway in (f"10.77.{subnet}.1", f"fd77:{subnet}::1"):
            host.admin("ip", "route", "add", "default", "via", gateway, "hoplimit", ROUTE_HOP_LIMIT)
        host.address, host.address6 = f"10.77.{subnet}.2", f"fd77:{subnet}::2"
        host.up("--netdev", "eth0")
    return hosts


def ipv6_gid_index(hosts):
    (index,) = {gid_index(host, host.address6) for host in hosts}
    return index


@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_pingpong_crosses_a_router_with_the_routes_hop_limit(routed, ipv6):
    """The stock programs ask for a hop limit of 1."""
    gid = ipv6_gid_index(routed) if ipv6 else 0
    with sniff(routed) as capture:
        for kind in ("rc", "ud"):
            symmetric(f"ibv_{kind}_pingpong -g {gid} -c -n 20 -s 512", "20 iters in",
                      tcp_port=PERFTEST_PORT).run(*routed, timeout=20)
    server, client = (host.address6 if ipv6 else host.address for host in routed)
    fields = ("ipv6.src", "ipv6.hlim") if ipv6 else ("ip.src", "ip.ttl")
    assert set(decode(capture, *fields)) == \
        {(server, str(ROUTE_HOP_LIMIT)), (client, str(ROUTE_HOP_LIMIT - 1))}


def test_another_programs_flow_label_lease_stops_nothing(wire):
    server, client = wire
    taken, free = 0x777, 0x12345
    for host in wire:
        host.up()
    client.spawn("python3", "-c", LEASE_HOLDER, server.address6, taken).wait_for("leased")
    with sniff(wire) as capture:
        for label in (taken, free):
            transfer(wire, "stream", "--bytes", "64K", "--flow-label", label, ipv6=True)
    labels = {(int(port), int(label, 16)) for source, port, label
              in decode(capture, "ipv6.src", "udp.srcport", "ipv6.flow")
              if source == client.address6}
    assert {port for port, _ in labels} == {0xc777, 0xe341}
    assert {label for port, label in labels if port == 0xe341} == {free}
    assert client.counters()["tx_roce_errors"] == 0


@pytest.mark.parametrize("scope, on_wire", [(None, "ff82"), (0, "ff83"), (14, "ff0e")],
                         ids=["perftests-own", "reserved", "global"])
def test_multicast_of_any_scope_crosses_the_wire(wire, scope, on_wire):
    for host in wire:
        host.up()
    group = "" if scope is None else f"--MGID=255:{scope}:" + "0:" * 13 + "66"
    exchange = symmetric(f"ib_send_bw -F -c UD --mcg -n 50 -s 64 -x {ipv6_gid_index(wire)} {group}",
                         r"(?m)^ *64 +50 ", tcp_port=PERFTEST_PORT)
    with sniff(wire) as capture:
        exchange.run(*wire, timeout=20)
    assert [address[:4] for address, in decode(capture, "ipv6.dst")] == [on_wire] * 50
    assert wire[0].counters()["rx_pkts"] == 50


def test_group_that_other_adapters_cannot_hear_gets_a_warning(wire):
    server, client = wire
    command = ["ib_send_bw", "-F", "-c", "UD", "--mcg", "-n", 5, "-x", ipv6_gid_index(wire)]
    receiver = server.start(*command)
    server.wait_for_tcp_listener(receiver, PERFTEST_PORT)
    for program in (client.start(*command, server.address), receiver):
        assert "use a group in ff0e::/16" in program.finish().stderr
