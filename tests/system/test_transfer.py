"""Every byte arrives, and no other changes, over both links."""
import pytest

from transfers import Transfer, transfer

MIB = 1 << 20


@pytest.mark.parametrize("qp_type", ["rc", "uc", "ud"])
def test_every_opcode_size_and_way_of_posting(pair, qp_type):
    # UC cannot recover what overflows a socket.
    limit = ["--size", "64K"] if qp_type == "uc" and pair[0] is not pair[1] else []
    assert transfer(pair, "matrix", "--type", qp_type, *limit)["messages"] > 100


@pytest.mark.parametrize("qps", [1, 16])
def test_pipelined_stream(pair, qps):
    assert transfer(pair, "stream", "--bytes", "64M", "--qps", qps)["bytes"] >= 64 * MIB


def test_stream_of_messages_longer_than_a_ring(pair):
    assert transfer(pair, "stream", "--bytes", "64M", "--size", "3M")["bytes"] >= 64 * MIB


def test_stream_that_runs_until_told(host):
    stream = Transfer((host, host), "stream", "--until-input")
    stream.client.wait_for("streaming")
    assert transfer((host, host), "fetch-add", port=18601)["additions"] > 0
    stream.client.type()
    assert stream.finish()["bytes"] > 0


def test_pipelined_additions_give_the_exact_sum(pair):
    assert transfer(pair, "fetch-add", "--count", 20000)["additions"] == 20000


def test_receiver_that_only_watches_memory(pair):
    assert transfer(pair, "watch", "--count", 50)["rounds"] == 50


@pytest.mark.parametrize("operation", ["write", "read"])
def test_message_of_2_gib(pair, operation):
    assert transfer(pair, "single", "--op", operation, "--size", "2G")["messages"] == 1


def test_ipv6_on_one_host(host):
    assert transfer((host, host), "stream", "--bytes", "8M", ipv6=True)["bytes"] >= 8 * MIB
