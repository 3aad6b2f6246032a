"""The wire under strain: many senders at once, and a bond that loses a member."""
import time
from pathlib import Path

from testbed import Host

from .costs import result
from .lab import ON_CLIENT_CORE, ON_SERVER_CORE, VETH, Lab, number

SENDERS = 8
FIRST_SINK_PORT = 18700
MEMBERS = ["eth0", "eth1"]


def incast_unfairness(lab: Lab) -> float:
    """The fastest sender's bandwidth over the slowest's. A QP error fails its program."""
    sink_host, source_host = VETH.devices(lab)
    sink = sink_host.start(*ON_SERVER_CORE, "scale", "sink", sink_host.address, SENDERS)
    sources = []
    for sender in range(SENDERS):
        sink_host.wait_for_tcp_listener(sink, FIRST_SINK_PORT + sender)
        sources.append(source_host.start(*ON_CLIENT_CORE, "scale", "source", sink_host.address,
                                         sender))
    rates = [result(source) for source in sources]
    sink.finish()
    return max(rates) / min(rates)


def bond(host: Host, own: int, peer: int) -> None:
    host.address = f"10.77.100.{own}"
    hops = [word for subnet, member in enumerate(MEMBERS)
            for word in ("nexthop", "via", f"10.77.{subnet}.{peer}", "dev", member)]
    host.admin("ip", "address", "add", f"{host.address}/32", "dev", "lo")
    # With a member's address as its source, the programs' TCP connection would die with it.
    host.admin("ip", "route", "add", f"10.77.100.{peer}/32", "src", host.address, *hops)
    host.admin("sh", "-ec", "cd /proc/sys/net/ipv4/conf; echo 0 | tee */rp_filter;"
               "echo 1 | tee */ignore_routes_with_linkdown")
    host.up("--bond", ",".join(MEMBERS), "--address", host.address)


def failover_stall(lab: Lab) -> float:
    """The longest wait for a completion, in milliseconds, when the QP's member dies."""
    server_host, client_host = lab.bed.host(), lab.bed.host()
    for subnet, member in enumerate(MEMBERS):
        lab.bed.cable(server_host, client_host, member, subnet)
    bond(server_host, 1, 2)
    bond(client_host, 2, 1)
    server = server_host.start(*ON_SERVER_CORE, "transfer", "--listen", server_host.address)
    server.wait_for("listening")
    # One QP, because the completions of a second, on the other member, would hide the stall.
    client = client_host.start(*ON_CLIENT_CORE, "transfer", "--connect", server_host.address,
                               "stream", "--until-input")
    client.wait_until(lambda: max(bytes_sent(client_host)) > 1 << 20, "traffic")
    sent = bytes_sent(client_host)
    server_host.admin("ip", "link", "set", MEMBERS[sent.index(max(sent))], "down")
    time.sleep(0.5)
    client.type()
    for program in (client, server):
        program.finish()
    return number(client, r"longest gap: ([\d.]+) ms")


def bytes_sent(host: Host) -> list[int]:
    """By each member. Read without starting a process, which would stall the transfer itself."""
    return [int(Path(f"/proc/{host.pid}/root/sys/class/net/{member}/statistics/tx_bytes")
                .read_text()) for member in MEMBERS]
