"""The newest rdma-core, from conda-forge, and programs that load libibverbs themselves."""
import pytest

import exchanges
from conda import find_prefix, use_prefix

CLIENTS = {
    **{f"{kind}_pingpong": exchanges.pingpong(kind) for kind in ("rc", "uc", "ud", "srq")},
    **{name: exchanges.RDMACM_UTILS[name]
       for name in ("rping", "ucmatose", "udaddy", "rdma_client", "rstream")},
}


@pytest.fixture(scope="module")
def prefix():
    return find_prefix("rdma-core")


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
