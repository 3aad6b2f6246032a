"""Runs in the guest, whose kernel has bonding, and leaves a verdict for each check."""
import os
import time
import traceback
from pathlib import Path

import bond_checks
import testbed
from bonds import KernelBond, member_states, placement, statistics
from observing import device, eventually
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
    qps, _ = bond_checks.many_qps(bond, 8, timeout=16)

    def activate(member):
        for each in bond.hosts:
            each.admin("ip", "link", "set", "bond0", "type", "bond", "active_slave", member)

    def expect_only(member):
        eventually(lambda: {active for _, active in placement(qps)}, {member})
        before = statistics(host)["members"]
        for qp in qps:
            qp.perform(Op.WRITE)
        after = statistics(host)["members"]
        assert [new["name"] for old, new in zip(before, after) if old != new] == [member], after
        assert device(host)["rate_gbps"] == 100

    for member in (second, first):
        activate(member)
        expect_only(member)
    assert member_states(host) == {first: "up", second: "up"}
    failovers = statistics(host)["failovers"]
    bond.set(first, "down")
    expect_only(second)
    assert statistics(host)["failovers"] == failovers + 1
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
