"""What rdma_cm takes from the host's routing table."""
import errno

import pytest

from exchanges import rping
from sniffing import decode, sniff
from test_routing import ROUTE_HOP_LIMIT, routed  # noqa: F401

ELSEWHERE = ["10.78.0.9", "fd78::9"]
FAMILIES = pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])


def test_rping_crosses_a_router(routed):  # noqa: F811
    server, client = routed
    with sniff(routed) as capture:
        for ipv6 in (False, True):
            rping(ipv6).run(server, client, timeout=20)
    rows = decode(capture, "ip.src", "ip.ttl", "ipv6.src", "ipv6.hlim",
                  "infiniband.cm.req.prim_hoplim")
    sent, forwarded = str(ROUTE_HOP_LIMIT), str(ROUTE_HOP_LIMIT - 1)
    assert {(row[0] or row[2], row[1] or row[3]) for row in rows} == {
        (server.address, sent), (server.address6, sent),
        (client.address, forwarded), (client.address6, forwarded)}
    assert {int(row[4], 0) for row in rows if row[4]} == {ROUTE_HOP_LIMIT}


@FAMILIES
def test_the_hop_limit_is_the_routes_or_else_the_hosts(wire, ipv6):
    host, peer = wire
    host.up()
    neighbour = peer.address6 if ipv6 else peer.address
    host.admin("sh", "-ec", "cd /proc/sys/net; echo 99 >" +
               ("ipv6/conf/eth0/hop_limit" if ipv6 else "ipv4/ip_default_ttl"))
    host.admin("ip", "route", "add", ELSEWHERE[ipv6], "via", neighbour, "hoplimit", 5)
    host.run("cm_cases", "hop-limit", neighbour, 99)
    host.run("cm_cases", "hop-limit", ELSEWHERE[ipv6], 5)


@FAMILIES
@pytest.mark.parametrize("options", [[], ["--netdev", "eth0"]], ids=["local", "wire"])
def test_without_a_route_the_call_itself_fails(bed, options, ipv6):
    host, address = bed.addressed_host(), ELSEWHERE[ipv6]
    host.up(*options)
    program = host.run("cm_cases", "unroutable", address, errno.ENETUNREACH)
    assert f"no route to {address}" in program.stderr
    for kind, error in [("unreachable", errno.EHOSTUNREACH), ("prohibit", errno.EACCES)]:
        host.admin("ip", "route", "replace", kind, address)
        host.run("cm_cases", "unroutable", address, error)


def test_a_route_that_no_device_serves_gives_an_event(wire):
    host, peer = wire
    host.testbed.cable(host, peer, "eth1", subnet=1)
    assert "--netdev" in host.run("cm_cases", "unresolved", "10.77.1.2").stderr
