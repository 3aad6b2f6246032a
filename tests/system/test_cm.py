"""rdma_cm's events, statuses and errnos, and the device's reports of network changes."""
import re
import signal
import subprocess

import pytest

from testbed import BUILD, wait_until

CASES = subprocess.run([BUILD / "programs/cm_cases", "--list"], check=True, capture_output=True,
                       text=True, timeout=20).stdout.split()
# The cases in which the kind of address matters.
ADDRESS_CASES = ["establish", "bind-wildcard", "bind-port-in-use", "path", "sidr"]
SPARE_ADDRESSES = ["10.77.1.1", "10.77.2.1", "10.77.3.1"]


def passes(program):
    return program.finish().stdout.endswith("passed\n")


def gid_table(host):
    """Each GID's address, by index."""
    rows = re.findall(r"GID\[ *(\d+)\]:\s+(?:::ffff:)?([\w.:]+)",
                      host.run("ibv_devinfo", "-v").stdout)
    return {int(index): address for index, address in rows}


def change_address(host, watcher, action, address):
    """Returns the GID table once the change has been reported."""
    seen = watcher.stdout.count("GID table change")
    host.admin("ip", "address", action, f"{address}/24", "dev", "eth0")
    wait_until(lambda: (address in gid_table(host).values()) == (action == "add"), "the GID")
    watcher.wait_until(lambda: watcher.stdout.count("GID table change") > seen, "GID_CHANGE")
    return gid_table(host)


@pytest.mark.parametrize("case", CASES)
def test_case(host, case):
    assert passes(host.start("cm_cases", case, host.address))


@pytest.mark.parametrize("case", ADDRESS_CASES)
@pytest.mark.parametrize("family", ["address", "address6"])
def test_case_on_a_wire_device(wire, family, case):
    host, _ = wire
    assert passes(host.start("cm_cases", case, getattr(host, family)))


def test_multicast_on_a_wire_device(wire):
    """The copy that leaves by the wire must not come back as a second one."""
    host, _ = wire
    assert passes(host.start("cm_cases", "multicast-one-copy-each", host.address))


@pytest.mark.parametrize("family", ["address", "address6"])
def test_many_connections(pair, family):
    server_host, client_host = pair
    address = getattr(server_host, family)
    server = server_host.start("cm_cases", "serve", address, 64).wait_for("listening")
    assert passes(client_host.start("cm_cases", "connect", address, 64))
    assert passes(server)


@pytest.mark.parametrize("victim", ["server", "client"])
def test_a_killed_peer_disconnects(pair, victim):
    server_host, client_host = pair
    for host in set(pair):
        host.up()
    server = server_host.start("cm_cases", "serve", server_host.address, 3).wait_for("listening")
    client = client_host.start("cm_cases", "linger", server_host.address, 3)
    for program in (server, client):
        program.wait_for("exchanged")
    killed, survivor = (server, client) if victim == "server" else (client, server)
    killed.signal(signal.SIGKILL)
    assert passes(survivor)


def test_a_host_without_a_listener_rejects(wire):
    server_host, client_host = wire
    server_host.up()
    assert passes(client_host.start("cm_cases", "rejected", server_host.address))


def test_a_silent_host_is_unreachable(wire):
    silent, host = wire
    assert passes(host.start("cm_cases", "unreachable", silent.address))


def test_the_local_device_asks_for_netdev(bed):
    program = bed.addressed_host().start("cm_cases", "unresolved", "10.77.0.2")
    assert passes(program)
    assert "--netdev" in program.stderr


@pytest.mark.parametrize("options", [[], ["--netdev", "eth0"]], ids=["local", "wire"])
def test_gids_keep_their_indexes(bed, options):
    host = bed.addressed_host()
    host.up(*options)
    watcher = host.start("cm_cases", "watch", host.address).wait_for("watching")
    table = gid_table(host)
    for address in SPARE_ADDRESSES:
        before, table = table, change_address(host, watcher, "add", address)
        assert before.items() < table.items()
    gone = SPARE_ADDRESSES[0]
    kept = {index: address for index, address in table.items() if address != gone}
    assert kept.items() <= change_address(host, watcher, "delete", gone).items()
    assert passes(host.start("cm_cases", "establish", SPARE_ADDRESSES[-1]))


def test_carrier_changes_raise_port_events(wire):
    host, peer = wire
    watcher = host.start("cm_cases", "watch", host.address).wait_for("watching")
    for carrier, event, state in [("down", "port error", "PORT_DOWN"),
                                  ("up", "port active", "PORT_ACTIVE")]:
        peer.admin("ip", "link", "set", "eth0", carrier)
        watcher.wait_for(f"port 1: {event}")
        assert state in host.run("ibv_devinfo").stdout
