"""Programs and daemons in different PID namespaces that share a state directory."""
import os
import signal
import time

import pytest

from containers import Container, kill_daemon_anywhere, only_child
from lifetimes import process_state
from observing import eventually
from puppets import Op, Puppet, Status, connect
from testbed import wait_until


def attached(place):
    """The pids of the programs whose QPs the daemon can show."""
    return sorted((qp["pid"], qp["command"]) for qp in place.status()["qps"])


@pytest.mark.parametrize("wired", [False, True], ids=["local", "netdev"])
def test_a_daemon_in_any_namespace_adopts_the_programs_of_all(bed, wired):
    host = bed.wire_pair()[0] if wired else bed.host()
    left, right = Container(host), Container(host)
    host.up()
    a, b = connect(Puppet(left), Puppet(right))
    outside = [pid for pid, _ in attached(host)]
    assert all(outside) and a.puppet.pid not in outside
    for place, pids in [(left, [0, a.puppet.pid]), (right, [0, b.puppet.pid]), (host, outside)]:
        kill_daemon_anywhere(host)
        eventually(lambda: attached(place), [(pid, "puppet") for pid in pids])
        a.perform(Op.WRITE)
    a, b = connect(a.puppet, b.puppet)
    a.perform(Op.READ)
    b.puppet.program.kill()
    eventually(lambda: len(host.status()["processes"]), 1)


def test_a_daemon_in_a_container_serves_programs_that_it_cannot_see(host):
    inside, sibling = Container(host), Container(host)
    inside.up()
    a, b = connect(Puppet(host), Puppet(sibling))
    a.perform(Op.WRITE)
    assert attached(inside) == [(0, "puppet")] * 2
    kill_daemon_anywhere(host)
    eventually(lambda: attached(sibling), [(0, "puppet"), (b.puppet.pid, "puppet")])
    newcomer, _ = connect(Puppet(inside), a.puppet)
    newcomer.perform(Op.WRITE)


def send_to_stopped_sibling(host, daemon_place):
    host.env["UROCE_WAIT_FOR_STOPPED"] = "1"
    places = {"host": host, "sender": Container(host), "receiver": Container(host)}
    places[daemon_place].up()
    # Without the wait, such a QP gives up after about 50 ms.
    sender, receiver = connect(Puppet(places["sender"]), Puppet(places["receiver"]), timeout=12,
                               retry_cnt=2)
    receiver.receive()
    pid = only_child(receiver.puppet.program.pid)
    os.killpg(receiver.puppet.program.pid, signal.SIGSTOP)
    wait_until(lambda: process_state(pid) == "T", "the stop")
    sender.post(Op.SEND_IMM, 20000)
    time.sleep(0.5)
    return sender, receiver


@pytest.mark.parametrize("daemon_place", ["host", "sender", "receiver"])
def test_a_stopped_peer_in_another_namespace_can_be_waited_for(host, daemon_place):
    sender, receiver = send_to_stopped_sibling(host, daemon_place)
    os.killpg(receiver.puppet.program.pid, signal.SIGCONT)
    assert sender.sent() == [Status.SUCCESS]
    assert receiver.arrivals(1) == [0]


def test_the_wait_ends_when_the_stopped_peer_in_another_namespace_dies(host):
    sender, receiver = send_to_stopped_sibling(host, "host")
    receiver.puppet.program.kill()
    assert sender.sent() == [Status.RETRY_EXC_ERR]
