"""Whatever QPs share, each gets its turn, and its timers fire on time."""
import pytest

from exchanges import PERFTEST_PORT, symmetric
from scenarios import Scenario, play, spinners


@pytest.mark.parametrize("processors", ["one", "all"])
@pytest.mark.parametrize("operation", ["read", "write"])
def test_every_streaming_qp_gets_its_share(pair, operation, processors):
    play(pair[1], "streams", peers=pair[0], op=operation, processors=processors)


def test_perftest_reads_on_four_qps_of_a_busy_machine(host):
    exchange = symmetric("ib_read_bw -F -q 4 -s 1048576 -D 2", r"(?m)^ *1048576 +\d",
                         tcp_port=PERFTEST_PORT)
    with spinners(host, 4):
        exchange.run(host, host)


def test_dead_peers_are_reported_in_time_and_hold_up_no_other_qp(pair):
    play(pair[1], "dead_peers", peers=pair[0])


@pytest.mark.alone
def test_crowd_of_senders_into_a_busy_server_loses_no_qp(wire):
    server, clients = wire
    crowd = Scenario(server, "crowd", peers=clients)
    crowd.main.wait_for("connected", timeout=60)
    with spinners(server, 20, beside=crowd.main):
        crowd.main.type()
        crowd.finish()


@pytest.mark.parametrize("timer", ["ack", "rnr"])
def test_timer_fires_on_time_however_the_program_waits(pair, timer):
    play(pair[1], "timers", peers=pair[0], timer=timer)
