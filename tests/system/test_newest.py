"""The newest rdma-core, from conda-forge, and programs that load libibverbs themselves."""
import stat
import subprocess
from pathlib import Path

import pytest

import exchanges
from testbed import REPOSITORY

CLIENTS = {
    **{f"{kind}_pingpong": exchanges.pingpong(kind) for kind in ("rc", "uc", "ud", "srq")},
    **{name: exchanges.RDMACM_UTILS[name]
       for name in ("rping", "ucmatose", "udaddy", "rdma_client", "rstream")},
}


@pytest.fixture(scope="module")
def prefix():
    found = subprocess.run([REPOSITORY / "tools/newest-rdma-core"], capture_output=True, text=True,
                           timeout=120)
    assert found.returncode == 0, f"run tools/newest-rdma-core with a network:\n{found.stderr}"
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


def test_newest_devinfo(host, prefix):
    use_prefix(host, prefix)
    report = host.run("ibv_devinfo", "-v").stdout
    assert "uroce0" in report and "PORT_ACTIVE" in report and "127.0.0.1" in report


@pytest.mark.parametrize("name", CLIENTS)
def test_newest_client(pair, prefix, name):
    for host in set(pair):
        use_prefix(host, prefix)
    CLIENTS[name].run(*pair)


def test_dlopen(host):
    assert "libibverbs" not in host.spawn("sh", "-c", "ldd $(which dlopen_verbs)").finish().stdout
    assert host.run("dlopen_verbs", "libibverbs.so.1").stdout == "uroce0 carried the message\n"


def test_dlopen_newest(host, prefix):
    use_prefix(host, prefix)
    program = host.run("dlopen_verbs", prefix / "lib/libibverbs.so.1")
    assert program.stdout == "uroce0 carried the message\n"
