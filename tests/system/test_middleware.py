"""qperf, fio, libfabric and UCX, with their default settings."""
import pytest

from exchanges import MIDDLEWARE
from topologies import LINKS, addressed_pair


@LINKS
@pytest.mark.parametrize("name", MIDDLEWARE)
def test_middleware(bed, link, name):
    server_host, client_host = addressed_pair(bed, link)
    client_host.up()
    MIDDLEWARE[name].run(server_host, client_host)
    # Middleware can fall back on sockets without a word.
    assert client_host.counters()["tx_pkts"] >= 20
