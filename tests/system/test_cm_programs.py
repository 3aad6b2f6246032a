"""Stock programs that connect with rdma_cm."""
import pytest

from exchanges import PERFTEST_OVER_CM, RDMACM_UTILS
from topologies import LINKS, addressed_pair

PROGRAMS = {**RDMACM_UTILS, **PERFTEST_OVER_CM}


@LINKS
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(bed, link, name):
    PROGRAMS[name].run(*addressed_pair(bed, link))


@pytest.mark.parametrize("name", ["rping", "rping-ipv6", "udaddy"])
def test_program_on_loopback(host, name):
    PROGRAMS[name].run(host, host)


@LINKS
def test_mckey(bed, link):
    receiver_host, sender_host = addressed_pair(bed, link)
    mckey = ["stdbuf", "-oL", "mckey", "-m", "239.77.0.1", "-b"]
    receiver = receiver_host.start(*mckey, receiver_host.address).wait_for("joined")
    sender = sender_host.run(*mckey, sender_host.address, "-s")
    for program in (sender, receiver.finish()):
        assert "data transfers complete" in program.stdout, str(program)
