import pytest

import testbed


@pytest.fixture(scope="session")
def session_testbed():
    bed = testbed.Testbed()
    yield bed
    bed.close()


@pytest.fixture
def bed(session_testbed):
    yield session_testbed
    session_testbed.close_hosts()


@pytest.fixture
def host(bed):
    """A host with loopback alone, and so the local device."""
    return bed.host()


@pytest.fixture
def wire(bed):
    """Two hosts joined by a veth pair."""
    return bed.wire_pair()


@pytest.fixture(params=["shm", "wire"])
def pair(request, bed):
    """A server's host and a client's host, once for each link."""
    if request.param == "wire":
        return bed.wire_pair()
    one = bed.host()
    return one, one
