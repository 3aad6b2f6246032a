"""Programs and daemons in different PID namespaces that share a state directory."""
import pytest

from containers import Container, kill_daemon_anywhere
from observing import eventually
from puppets import Op, Puppet, connect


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
