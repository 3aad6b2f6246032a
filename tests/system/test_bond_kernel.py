"""A device on a kernel bond. All checks share one boot of the guest; see bond_guest.py."""
import shutil
import subprocess
from pathlib import Path

import pytest

from bond_guest import CHECKS
from testbed import BUILD, REPOSITORY

IN_THE_GUEST = ("modprobe -d /run/rxe-vm/kernel -a veth bonding &&"
                "UROCE_BUILD=$PWD exec ./isolated /usr/bin/python3 bond_guest.py")


@pytest.fixture(scope="module")
def guest_run(tmp_path_factory):
    """The folder of verdicts, and the guest's output."""
    # The guest has its own /tmp, where the build or the checkout may be, but sees this folder.
    work, verdicts = tmp_path_factory.mktemp("guest"), tmp_path_factory.mktemp("verdicts")
    for part in ("bin", "lib", "programs"):
        shutil.copytree(BUILD / part, work / part)
    for file in (*Path(__file__).parent.glob("*.py"), REPOSITORY / "tools/testbed.py",
                 REPOSITORY / "tools/isolated"):
        shutil.copy(file, work)
    guest = subprocess.run([REPOSITORY / "tools/rxe-vm", "-n", "-o", verdicts, "sh", "-c",
                            IN_THE_GUEST], cwd=work, capture_output=True, text=True, timeout=660)
    print(guest.stdout)
    return verdicts, guest.stdout + guest.stderr


@pytest.mark.parametrize("name", CHECKS)
def test_kernel_bond(guest_run, name):
    verdicts, output = guest_run
    assert (verdicts / name).exists(), output
    verdict = (verdicts / name).read_text()
    assert verdict == "passed", verdict
