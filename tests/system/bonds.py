"""A server's and a client's host with a bond of two members, in each of the three forms."""
import json
from pathlib import Path

from observing import device, eventually

INTERFACES = ["eth0", "eth1"]


class Bond:
    members = INTERFACES
    ack_timeout = 14

    def __init__(self, hosts):
        self.hosts = hosts
        self.server, self.client = hosts

    def switch(self, member, state):
        """The client's member loses its carrier, and the server's is shut down."""
        self.server.admin("ip", "link", "set", member, state)

    def state(self, host, member):
        return member_states(host)[member]

    def packets_sent(self):
        return member_counts(self.client)

    def set(self, member, state):
        self.switch(member, state)
        for host in set(self.hosts):
            eventually(lambda: self.state(host, member), state, timeout=20)


class SimulatedBond(Bond):
    def __init__(self, bed, count=2):
        host = bed.host()
        host.up("--bond", str(count))
        super().__init__((host, host))
        self.members = [f"member{number}" for number in range(count)]

    def switch(self, member, state):
        self.server.uroce("link", member, state)


def routed_hosts(bed):
    """Two hosts whose addresses, on loopback, are reached over either of two veth pairs."""
    hosts = bed.host(), bed.host()
    for subnet, member in enumerate(INTERFACES):
        bed.cable(*hosts, member, subnet)
    for host, own, peer in zip(hosts, (1, 2), (2, 1)):
        host.address = f"10.77.100.{own}"
        hops = " ".join(f"nexthop via 10.77.{subnet}.{peer} dev {member}"
                        for subnet, member in enumerate(INTERFACES))
        host.admin("sh", "-ec", f"ip address add {host.address}/32 dev lo;"
                   f"ip route add 10.77.100.{peer}/32 {hops}; cd /proc/sys/net/ipv4/conf;"
                   "echo 0 | tee */rp_filter; echo 1 | tee */ignore_routes_with_linkdown")
    return hosts


def bond_options(host):
    return "--bond", ",".join(INTERFACES), "--address", host.address


class InterfaceBond(Bond):
    def __init__(self, bed):
        super().__init__(routed_hosts(bed))
        for host in self.hosts:
            host.up(*bond_options(host))


class KernelBond(Bond):
    """A guest needs half a second to start a program, so failing a member starts none."""

    # The emulated kernel's own failover can outlast eight of the usual 67 ms.
    ack_timeout = 16

    def __init__(self, bed, mode="balance-xor"):
        super().__init__((bed.host(), bed.host()))
        for number, member in enumerate(INTERFACES):
            self.server.admin("ip", "link", "add", "name", member, "index", 100 + number, "type",
                              "veth", "peer", "name", member, "index", 200 + number, "netns",
                              self.client.pid)
        for number, host in enumerate(self.hosts, 1):
            host.admin("sh", "-ec", f"ip link add bond0 type bond mode {mode} miimon 10 "
                       "xmit_hash_policy layer3+4; for name; do ip link set $name master bond0;"
                       "done", "sh", *INTERFACES)
            bed.configure(host, "bond0", 0, number)
        for host in self.hosts:
            bed.wait_for_carrier(host, "bond0")
            host.up("--netdev", "bond0")
        self._ip = self.server.spawn("ip", "-batch", "-", root=True)

    @staticmethod
    def _read(host, member, file):
        return Path(f"/proc/{host.pid}/root/sys/class/net/{member}/{file}").read_text().strip()

    def switch(self, member, state):
        self._ip.type(f"link set {member} {state}")

    def state(self, host, member):
        return self._read(host, member, "bonding_slave/mii_status")

    def packets_sent(self):
        return {member: int(self._read(self.client, member, "statistics/tx_packets"))
                for member in self.members}


def member_states(host):
    return {member["name"]: member["state"] for member in device(host)["members"]}


def statistics(host):
    return json.loads(host.uroce("stat", "--json").stdout)["devices"][0]


def member_counts(host, name="tx_pkts"):
    return {member["name"]: member[name] for member in statistics(host)["members"]}


def placement(qps):
    """The configured and the active member of each QP."""
    rows = {row["qpn"]: row for row in qps[0].host.status()["qps"]}
    return [(rows[qp.qpn]["member"], rows[qp.qpn]["active_member"]) for qp in qps]
