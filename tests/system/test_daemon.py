"""The daemon short of descriptors, and among clients that stop, die or do not read."""
import os
import signal
from pathlib import Path

import pytest

from lifetimes import daemon_pid, kill_daemon, process_state
from observing import eventually
from puppets import Op, Puppet, Qp, connect, start_puppets
from testbed import wait_until

CAUSE = "the daemon is out of file descriptors"
HOLD_CONNECTIONS = """
import socket
held = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(80)]
for each in held:
    each.connect("state/control")
print("holding", flush=True)
input()
"""
# Asks for the devices over RDMA netlink, and never reads an answer.
DEAF_READER = """
import os, socket, struct, sys
link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 20)
link.bind((0, 0))
if sys.argv[1] == "SHUT_RD":
    link.shutdown(socket.SHUT_RD)
try:
    for _ in range(100000 if sys.argv[1] == "flood" else 1):
        os.write(link.fileno(), struct.pack("IHHII", 16, 5 << 10 | 1, 0x301, 1, 0))
except BlockingIOError:
    pass
if sys.argv[1] == "SHUT_WR":
    link.shutdown(socket.SHUT_WR)
print("asked", flush=True)
input()
"""


def up_with_limit(host, limit):
    host.spawn("prlimit", f"--nofile={limit}", *host.testbed.sanitizer, "uroce", "up",
               *host.options).finish()


def assert_told_the_cause(program):
    assert program.status and CAUSE in program.stderr and "ulimit -Hn" in program.stderr, program
    assert "gone" not in program.stderr, program


@pytest.mark.parametrize("limit", [48, 49, 50, 51])
def test_programs_that_use_up_the_daemons_descriptors_are_told_so(pair, limit):
    host = pair[0]
    up_with_limit(host, limit)
    a, _ = connect(Puppet(host), Puppet(host))
    served = []
    for _ in range(limit):
        late = host.start("puppet")
        late.type("open\nqp")
        wait_until(lambda: late.status is not None or "qpn=" in late.stdout, "an answer")
        if late.status is not None:
            break
        served.append(late)
    assert_told_the_cause(late)
    assert len(host.status()["qps"]) == 2 + len(served)
    assert host.counters()["tx_pkts"] == 0
    a.perform(Op.WRITE)
    for program in served:
        program.kill()
    Qp(Puppet(host))


def test_with_no_descriptor_left_commands_still_get_an_answer(host):
    up_with_limit(host, 48)
    pid = daemon_pid(host)
    holder = host.spawn("python3", "-c", HOLD_CONNECTIONS).wait_for("holding")
    for command in (["ibv_devinfo"], ["rping", "-s"], ["rdma", "link"],
                    ["cat", "/sys/class/infiniband/uroce0/ports/1/hw_counters/tx_pkts"]):
        program = host.run(*command, status=None)
        if program.status or program.stderr:
            assert_told_the_cause(program)
        else:
            assert program.stdout == "0\n", program
    assert_told_the_cause(host.uroce("run", "--stats", "true", status=125))
    assert daemon_pid(host) == pid
    host.uroce("down")
    assert holder.status is None and not (host.state / "control").exists()


# One of these runs out between a process and its lane.
@pytest.mark.parametrize("limit", [36, 37, 38, 39])
def test_a_daemon_with_too_few_descriptors_to_adopt_all_takes_nothing_away(host, limit):
    host.up()
    qps = [Qp(Puppet(host)) for _ in range(8)]
    qps[0].connect(qps[-1])
    qps[-1].connect(qps[0])
    kill_daemon(host)
    up_with_limit(host, limit)
    assert len(host.status()["processes"]) == 8 > len(host.status()["qps"])
    kill_daemon(host)
    eventually(lambda: len(host.status()["qps"]), 8)
    qps[0].perform(Op.WRITE)


def sleeps(pid, thread=None):
    status = Path(f"/proc/{pid}/task/{thread or pid}/status").read_text()
    return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


@pytest.mark.parametrize("manner", ["flood", "SHUT_RD", "SHUT_WR"])
def test_a_client_that_takes_no_answers_neither_blocks_nor_spins_the_daemon(host, manner):
    host.up()
    pid = daemon_pid(host)
    host.start("python3", "-c", DEAF_READER, manner).wait_for("asked").signal(signal.SIGSTOP)
    assert "uroce0" in host.run("rdma", "link").stdout
    before = sleeps(pid)
    wait_until(lambda: sleeps(pid) > before and process_state(pid) == "S", "the daemon to sleep")


def test_a_stopped_program_that_holds_the_port_is_named(wire):
    host = wire[0]
    host.up()
    holder = Qp(Puppet(host)).puppet
    holder.program.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(holder.pid) == "T", "the stop")
    kill_daemon(host)
    late = host.start("puppet")
    late.type("open\nqp")
    assert f"held by pid {holder.pid} (puppet)" in late.finish(status=1).stderr
    holder.program.signal(signal.SIGCONT)
    eventually(lambda: len(host.status()["qps"]), 1)
    Qp(Puppet(host))


def assert_wakes(puppet, action):
    """The action makes a sleeping process's own thread run."""
    thread, = set(os.listdir(f"/proc/{puppet.pid}/task")) - {str(puppet.pid)}
    counts = []

    def settled():
        counts.append(sleeps(puppet.pid, thread))
        return counts[-40:] == counts[-1:] * 40

    wait_until(settled, "the thread to sleep")
    action()
    wait_until(lambda: sleeps(puppet.pid, thread) > counts[-1], "the thread to wake")


@pytest.mark.plain
def test_processes_are_woken_by_a_death_a_clear_and_a_new_map(host):
    host.up("--bond", "2")
    sleeper, victim = (Qp(puppet).puppet for puppet in start_puppets((host, host)))
    assert_wakes(sleeper, victim.program.kill)
    assert_wakes(sleeper, lambda: host.uroce("fault", "clear"))
    assert_wakes(sleeper, lambda: host.uroce("link", "member0", "down"))
