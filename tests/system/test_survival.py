"""Deaths, damaged or cramped state, other users and floods."""
import os
import signal
import stat
import struct

import pytest

from flooding import Flood
from lifetimes import assert_one_line, daemon_pid, footprint, kill_daemon
from puppets import Op, Puppet, connect, start_puppets
from testbed import wait_until
from transfers import Transfer, transfer

VERSION_OFFSET = 8  # in the state file
DEFAULT_DIRECTORY = {"UROCE_DIR": ""}
FLOOD_PACKETS = 10000


def start_load(hosts):
    load = Transfer(hosts, "stream", "--until-input")
    load.client.wait_for("streaming")  # and so has started its devices
    load.client.wait_until(lambda: hosts[1].counters()["tx_pkts"], "traffic")
    return load


def finish_load(load):
    load.client.type()
    load.finish()


def held(host):
    """What the programs hold, by the daemon's books."""
    status = host.status()
    resources = status["devices"][0]["resources"]
    return (len(status["processes"]), len(status["qps"]),
            {name: use["current"] for name, use in resources.items() if use["current"]})


def held_back(host, command):
    """A program that has its devices, and runs the command once a line is typed."""
    return host.start("sh", "-c", f"echo ready; read line; exec {command}").wait_for("ready")


def test_a_thousand_kills_under_load(host):
    if host.testbed.sanitizer:  # which would keep freed memory for a while
        host.env["ASAN_OPTIONS"] += ":quarantine_size_mb=0:thread_local_quarantine_size_kb=0"
    host.up("--limit", "qp=128")  # so that a leak would soon stop the run
    load = start_load((host, host))
    before = held(host)

    def footprint_after(kills, seed):
        assert host.run("killer", kills, seed, timeout=240).stdout == f"killed {kills}\n"
        wait_until(lambda: held(host) == before, "the victims' resources to return")
        return footprint(host)

    descriptors, mappings, memory = footprint_after(100, 1)
    later = footprint_after(900, 2)
    assert later[0] <= descriptors + 1 and later[1] <= mappings + 4 and later[2] <= memory + 256
    finish_load(load)
    assert held(host) == (0, 0, {})


def test_a_killed_daemon_stops_no_traffic_and_is_replaced(pair):
    old, other = connect(*start_puppets(pair))
    old.perform(Op.WRITE)
    killed = {host: kill_daemon(host) for host in set(pair)}
    for opcode in (Op.WRITE, Op.READ, Op.FETCH_ADD):
        old.perform(opcode, 100000, count=5)
    for host, pid in killed.items():
        assert daemon_pid(host) != pid
    assert other.puppet.pid in [process["pid"] for process in pair[0].status()["processes"]]
    newcomer, _ = connect(Puppet(pair[1]), other.puppet)
    newcomer.perform(Op.WRITE)
    old.perform(Op.READ)
    for puppet in (old.puppet, other.puppet, newcomer.puppet):
        puppet.program.kill()
    assert [held(host) for host in pair] == [(0, 0, {})] * 2


def test_a_stream_outlives_several_daemons(pair):
    load = start_load(pair)
    for host in pair * 2:
        kill_daemon(host)
    finish_load(load)


def test_a_connection_made_just_before_the_daemon_dies_works(pair):
    qp, _ = connect(*start_puppets(pair), timeout=15)
    for host in set(pair):
        kill_daemon(host)
    qp.perform(Op.WRITE)


def test_a_connection_by_rdma_cm_outlives_the_daemon(host):
    host.up()
    server = host.start("rping", "-s")
    host.wait_for_cm_listener(server)
    client = host.start("rping", "-c", "-a", host.address)
    client.wait_until(lambda: host.counters()["tx_read_req"], "traffic")
    kill_daemon(host)
    for program in (server, client):
        program.wait_for("daemon")
    before = host.counters()["tx_read_req"]
    client.wait_until(lambda: host.counters()["tx_read_req"] > before + 100, "more traffic")
    assert (server.status, client.status) == (None, None)


def test_a_listener_with_no_connection_fails_with_the_daemon(host):
    server = host.start("rping", "-s")
    host.wait_for_cm_listener(server)
    kill_daemon(host)
    assert server.finish(status=None, timeout=20).status > 0 and "daemon" in server.stderr


@pytest.mark.parametrize("command", ["ibv_devinfo", "rping -s"])
def test_calls_that_need_a_dead_daemon_fail_with_the_cause(host, command):
    program = held_back(host, command)
    kill_daemon(host)
    program.type()
    assert program.finish(status=None, timeout=20).status > 0
    assert "the daemon is gone" in program.stderr and "uroce status" in program.stderr


def test_fifty_runs_at_once_share_one_daemon(pair):
    host = pair[0]
    script = "ibv_devinfo -l && uroce status --json | grep -o 'daemon_pid[^,]*' && read line"
    programs = [host.start("sh", "-c", script) for _ in range(50)]
    for program in programs:
        program.wait_for("daemon_pid", timeout=60)
    for program in programs:
        program.type()
    assert len({(program.finish().stdout, program.stderr) for program in programs}) == 1


def test_fifty_short_runs_race_with_the_daemons_exit(pair):
    for program in [pair[0].start("ibv_devinfo") for _ in range(50)]:
        assert "PORT_ACTIVE" in program.finish().stdout and program.stderr == ""


@pytest.mark.parametrize("damage", ["true", ": >state", "echo rubbish >state", "rm state",
                                    "truncate -s 5000 state", "rm control; touch control",
                                    "rm -r ./*"])
def test_stale_state_needs_no_cleaning(host, damage):
    host.up()
    kill_daemon(host)
    host.spawn("sh", "-ec", f"cd $UROCE_DIR; {damage}").finish()
    program = host.run("ibv_devinfo")
    assert "PORT_ACTIVE" in program.stdout and program.stderr == ""


def test_stale_state_does_not_bind_the_next_options(host):
    host.uroce("up", "--limit", "qp=5")
    kill_daemon(host)
    host.up("--bond", "2")
    assert len(host.status()["devices"][0]["members"]) == 2


def test_a_full_directory_is_named_and_needs_only_space(host):
    host.admin("mount", "-t", "tmpfs", "-o", "size=4k", "small", "/dev/shm")
    for room in ("size=4k", "size=64k", "size=256k", "size=8m,nr_inodes=40"):
        host.admin("mount", "-o", f"remount,{room}", "small", "/dev/shm")
        assert_one_line(host.run("true", status=125, env=DEFAULT_DIRECTORY), "/dev/shm/uroce-",
                        "No space left", "UROCE_DIR")
    host.admin("mount", "-o", "remount,nr_inodes=10000", "small", "/dev/shm")
    assert "PORT_ACTIVE" in host.run("ibv_devinfo", env=DEFAULT_DIRECTORY).stdout


@pytest.fixture
def cramped(host):
    """A host whose state is in a /dev/shm of 4 MiB, a sixteenth of a container's."""
    host.admin("mount", "-t", "tmpfs", "-o", "size=4m", "small", "/dev/shm")
    host.env.update(DEFAULT_DIRECTORY)
    return host


def test_a_small_dev_shm_is_enough(cramped):
    assert transfer((cramped, cramped), "stream", "--bytes", "64M", "--qps", 16)


def test_a_directory_that_fills_up_harms_nothing_that_runs(cramped):
    load = start_load((cramped, cramped))
    cramped.spawn("sh", "-c", "head -c 5M /dev/zero >/dev/shm/filler").finish(status=1)
    late = cramped.start("puppet")
    late.type("open")
    late.type("qp")
    late.finish(status=1)
    assert "No space left" in late.stderr and "UROCE_DIR" in late.stderr
    assert cramped.counters()["tx_pkts"]
    finish_load(load)


def test_another_version_is_refused_and_can_be_taken_down(host):
    host.up()
    program = held_back(host, "ibv_devinfo")
    with open(host.state / "state", "r+b") as state:
        os.pwrite(state.fileno(), struct.pack("I", 9999), VERSION_OFFSET)
    assert_one_line(host.run("true", status=125), "version 9999", "uroce down")
    program.type()
    assert program.finish(status=None).status > 0 and "version 9999" in program.stderr
    host.uroce("down")
    assert "PORT_ACTIVE" in host.run("ibv_devinfo").stdout


def test_the_daemon_refuses_a_request_of_another_version(host):
    host.up()
    script = ("import socket, struct; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET);"
              "s.connect('state/control'); s.send(struct.pack('II', 9999, 3)); print(s.recv(999))")
    assert "version 9999" in host.spawn("python3", "-c", script).finish().stdout


@pytest.mark.parametrize("name", ["state", "control", "lease", "daemon.log", "sys/class/mine"])
def test_a_users_own_files_are_left_alone(host, name):
    host.spawn("sh", "-ec", f"umask 22; mkdir -p $(dirname state/{name}); "
               f"echo mine >state/{name}").finish()
    before = sorted(host.state.rglob("*"))
    assert "no devices are up" in host.uroce("stat", status=1).stderr
    host.uroce("down", status=None)
    assert_one_line(host.run("true", status=125), "is not uroce's", "UROCE_DIR")
    assert sorted(host.state.rglob("*")) == before and (host.state / name).read_text() == "mine\n"
    assert stat.S_IMODE(host.state.stat().st_mode) == 0o755


def test_keys_are_not_predictable(host):
    def keys():
        puppet = Puppet(host)
        made = [puppet.register(4096).key for _ in range(64)]
        puppet.exit()
        return made

    first, second = keys(), keys()
    assert len(set(first) & set(second)) < 8
    assert len({after - before for before, after in zip(first, first[1:])}) > 32


def test_the_state_is_made_private(host):
    host.spawn("mkdir", "-m", "777", host.state).finish()
    host.up()
    assert stat.S_IMODE(host.state.stat().st_mode) == 0o700


def test_a_shared_directory_is_refused(host):
    host.spawn("mkdir", "-m", "1777", host.state).finish()
    assert_one_line(host.run("true", status=125), "shared with other users", "UROCE_DIR")
    assert not list(host.state.iterdir())


class TestAnotherUser:
    # An unprivileged user namespace has only one user.
    __test__ = os.environ.get("UROCE_ISOLATED") == "root"

    @staticmethod
    def as_stranger(host, *argv, status):
        return host.spawn("setpriv", "--reuid=65533", "--regid=65533", "--clear-groups", *argv,
                          root=True).finish(status)

    def test_cannot_use_the_state(self, host):
        host.up()
        assert_one_line(self.as_stranger(host, "uroce", "run", "true", status=125), "UROCE_DIR")
        assert_one_line(self.as_stranger(host, "uroce", "down", status=1), "UROCE_DIR")
        assert "denied" in self.as_stranger(host, "cat", host.state / "state", status=1).stderr
        assert host.status()["running"]

    def test_is_hung_up_on_even_if_the_socket_is_open_to_all(self, host):
        host.up()
        for path in (host.state, host.state / "control"):
            path.chmod(0o777)
        script = ("import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET);"
                  "s.settimeout(10); s.connect('state/control'); print(s.recv(1))")
        assert self.as_stranger(host, "python3", "-c", script, status=0).stdout == "b''\n"

    def test_directory_is_refused(self, host):
        self.as_stranger(host, "mkdir", "-m", "777", host.state, status=0)
        assert_one_line(host.run("true", status=125), "belongs to another user", "UROCE_DIR")
        assert not list(host.state.iterdir())


class TestAsRoot:
    # Nobody else may lock this much memory.
    __test__ = TestAnotherUser.__test__

    @pytest.mark.parametrize("steps", ["lock(); start()", "start(); lock()"])
    def test_locking_all_memory_leaves_our_tables_sparse(self, host, steps):
        script = ("import ctypes, os; lock = lambda: ctypes.CDLL(None).mlockall(3) and exit(1);"
                  f"start = lambda: os.open('/dev/infiniband/uverbs0', os.O_RDWR); {steps};"
                  "print(open('/proc/self/status').read().split('VmRSS:')[1].split()[0])")
        program = host.spawn(*host.testbed.sanitizer, "uroce", "run", "python3", "-c", script,
                             env={"UROCE_DIR": str(host.folder / "roots")}, root=True)
        assert int(program.finish().stdout) < 100_000


def dropped(host):
    counters = host.counters()
    return counters["rx_roce_discards"] + counters["rx_roce_errors"]


@pytest.mark.parametrize("kind", ["requests", "mads", "garbage"])
def test_a_flood_is_bounded_and_counted_while_traffic_goes_on(wire, kind):
    server, client = wire
    for host in wire:
        host.up()
    deaf = server.start("rping", "-s", "-p", 7000)
    server.wait_for_cm_listener(deaf)
    deaf.signal(signal.SIGSTOP)
    load = start_load(wire)
    descriptors, _, memory = footprint(server)
    getattr(Flood(client, server), kind)(FLOOD_PACKETS, *[7000] * (kind == "requests"))
    wait_until(lambda: dropped(server) > FLOOD_PACKETS / 4, "the flood to be counted")
    later = footprint(server)
    assert later[0] <= descriptors + 2 and later[2] <= memory + 2048
    if kind == "requests":  # rping asks for a backlog of 3
        assert server.run("rdma", "resource", "show", "cm_id").stdout.count("CONNECT") == 3
    finish_load(load)
    listener = server.start("rping", "-s", "-C", 3)
    server.wait_for_cm_listener(listener, count=2)
    assert "ping data" in client.run("rping", "-c", "-a", server.address, "-C", 3, "-vV").stdout
