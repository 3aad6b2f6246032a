"""Runs in the guest, whose kernel has bonding, and leaves a verdict for each check."""
import os
import time
import traceback
from pathlib import Path

import bond_checks
import testbed
from bonds import KernelBond, member_states
from observing import eventually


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


CHECKS = {check.__name__.removeprefix("check_"): check for check in [
    check_other_hash_policies_get_a_warning,
    bond_checks.check_connections_keep_to_one_member,
    bond_checks.check_qps_use_the_member_in_status,
    bond_checks.check_connections_succeed_while_a_member_is_down,
    bond_checks.check_port_lives_as_long_as_one_member,
    bond_checks.check_transfer_survives_failovers,
    check_member_list_follows_the_bond,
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
