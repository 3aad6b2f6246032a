"""qperf, fio, libfabric and UCX, with their default settings."""
import pytest

from exchanges import MIDDLEWARE, Exchange
from topologies import LINKS, addressed_pair


@LINKS
@pytest.mark.parametrize("name", MIDDLEWARE)
def test_middleware(bed, link, name):
    server_host, client_host = addressed_pair(bed, link)
    client_host.up()
    MIDDLEWARE[name].run(server_host, client_host)
    # Middleware can fall back on sockets without a word.
    assert client_host.counters()["tx_pkts"] >= 20


def ucx_perftest(options):
    return Exchange("ucx_perftest", f"ucx_perftest {{address}} {options} -n 2000 -w 10",
                    r"(?m)^(Final:)? +2000 ", tcp_port=13337, env={"UCX_TLS": "rc_verbs,ud_verbs"})


@LINKS
def test_ucx_sleeps_between_messages(bed, link):
    ucx_perftest("-t tag_lat -E sleep").run(*addressed_pair(bed, link), timeout=30)


@LINKS
@pytest.mark.parametrize("test", ["fadd", "cswap"])
def test_ucx_uses_the_devices_atomics(bed, link, test):
    server_host, client_host = addressed_pair(bed, link)
    client_host.up()
    ucx_perftest(f"-t {test} -x rc_verbs -d uroce0:1 -s 8").run(server_host, client_host)
    assert client_host.counters()["tx_atomic_req"] >= 2000
