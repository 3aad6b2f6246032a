"""Environments of conda-forge's packages."""
import stat
import subprocess
from pathlib import Path

from testbed import REPOSITORY


def find_prefix(name):
    found = subprocess.run([REPOSITORY / "tools/conda-environment", name], capture_output=True,
                           text=True, timeout=120)
    assert found.returncode == 0, f"run tools/conda-environment {name}:\n{found.stderr}"
    return Path(found.stdout.strip()).resolve()


def use_prefix(host, prefix):
    """Put the prefix first in the host's PATH, and within an unprivileged user's reach."""
    host.env["PATH"] = f"{prefix}/bin:{host.env['PATH']}"
    closed = [folder for folder in prefix.parents if not folder.stat().st_mode & stat.S_IXOTH]
    if closed:
        # The libraries have their prefix built in, so it has to stay where it is. The mounts
        # exist in this host's namespace alone.
        host.admin("sh", "-ec", 'mkdir held; mount --bind "$1" held; mount -t tmpfs tmpfs "$2";'
                   'umask 022; mkdir -p "$1"; mount --bind held "$1"', "sh", prefix, closed[-1])
    assert host.spawn("which", "rping").finish().stdout == f"{prefix}/bin/rping\n"
