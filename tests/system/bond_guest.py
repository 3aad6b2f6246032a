"""Runs in the guest, whose kernel has bonding, and leaves a verdict for each check."""
import os
import time
import traceback
from pathlib import Path

import bond_checks
import testbed
from bonds import KernelBond, member_states, statistics
from observing import eventually
from puppets import Op


def check_member_list_follows_the_bond(bond):
    host = bond.client
    host.admin("sh", "-ec", "ip link add spare type veth peer name far; ip link set far up;"
               "ip link set spare master bond0")
    eventually(lambda: member_states(host), dict.fromkeys([*bond.members, "spare"], "up"))
    host.admin("ip", "link", "delete", "spare")
    eventually(lambda: member_states(host), dict.fromkeys(bond.members, "up"))


def check_other_hash_policies_get_a_warning(bond):
    host = bond.client
    for policy, warns in [("layer2", True), ("layer3+4", False)]:
        host.uroce("down")
        host.admin("ip", "link", "set", "bond0", "type", "bond", "xmit_hash_policy", policy)
        warning = host.uroce("up", *host.options).stderr
        assert ("layer3+4" in warning) == warns, warning


def check_other_modes_get_their_own_rate_and_warning(bond):
    host = bond.client.testbed.host()
    modes = {"active-backup": (100, ""), "broadcast": (100, "duplicates"),
             "balance-rr": (200, "reorder"), "balance-alb": (200, ""),
             "balance-tlb": (200, "layer3+4")}
    steps = []
    for i, mode in enumerate(modes):
        steps += [f"link add bond{i} type bond mode {mode} miimon 10",
                  f"address add 10.77.{i}.1/24 dev bond{i}"]
        for member in (f"a{i}", f"b{i}"):
            steps += [f"link add {member} type veth peer name far{member}",
                      f"link set far{member} up", f"link set {member} master bond{i}"]
        steps.append(f"link set bond{i} up")
    host.admin("sh", "-ec", 'printf "%s\\n" "$@" | ip -batch -', "sh", *steps)
    options = [word for i in range(len(modes)) for word in ("--netdev", f"bond{i}")]
    warnings = host.uroce("up", *options).stderr.splitlines()
    for i, (_, word) in enumerate(modes.values()):
        lines = [line for line in warnings if f"bond{i}" in line]
        assert len(lines) == bool(word) and all(word in line for line in lines), warnings
    eventually(lambda: [port["rate_gbps"] for port in host.status()["devices"]],
               [rate for rate, _ in modes.values()])
    host.uroce("down")


def check_active_backup_uses_only_the_active_member(hashing_bond):
    bond = KernelBond(hashing_bond.client.testbed, "active-backup")
    host, (first, second) = bond.client, bond.members
    qps, _ = bond_checks.many_qps(bond, 6, timeout=16)
    rate = host.state / "sys/class/infiniband/uroce0/ports/1/rate"

    def write_through(member):
        eventually(lambda: {qp["active_member"] for qp in host.status()["qps"]}, {member})
        assert rate.read_text().startswith("100 Gb/sec")
        for qp in qps:
            qp.perform(Op.WRITE)
        return statistics(host)

    for each in bond.hosts:
        each.admin("ip", "link", "set", "bond0", "type", "bond", "active_slave", second)
    before = write_through(second)
    idle, active = before["members"]
    assert idle["tx_pkts"] == idle["rx_pkts"] == 0 and idle["state"] == "up", before
    assert min(active["tx_pkts"], active["rx_pkts"]) >= len(qps), before
    bond.set(second, "down")
    after = write_through(first)
    assert after["members"][0]["tx_pkts"] >= len(qps), after
    assert after["members"][1]["tx_pkts"] == active["tx_pkts"], after
    assert after["failovers"] == before["failovers"] + 1, after
    qps[0].puppet.expect_events()


CHECKS = {check.__name__.removeprefix("check_"): check for check in [
    check_other_hash_policies_get_a_warning,
    bond_checks.check_connections_keep_to_one_member,
    bond_checks.check_qps_use_the_member_in_status,
    bond_checks.check_connections_succeed_while_a_member_is_down,
    bond_checks.check_port_lives_as_long_as_one_member,
    bond_checks.check_transfer_survives_failovers,
    check_member_list_follows_the_bond,
    check_other_modes_get_their_own_rate_and_warning,
    check_active_backup_uses_only_the_active_member,
]}


def main():
    bed, bond = testbed.Testbed(), None
    for name, check in CHECKS.items():
        start, verdict = time.monotonic(), "passed"
        try:
            bond = bond or KernelBond(bed)
            check(bond)
        except Exception:
            verdict, bond = traceback.format_exc(), None
            bed.close_hosts()
        Path(os.environ["RXE_VM_OUT"], name).write_text(verdict)
        print(f"{name}: {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
