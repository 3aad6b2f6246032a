"""A cluster on loopback alone: what each host has, and what programs can do between them."""
import json
import re
import shutil
from dataclasses import replace

import pytest

from exchanges import MIDDLEWARE, RDMACM_UTILS, perftest, perftest_over_cm
from lifetimes import assert_one_line, kill_daemon
from puppets import Op, Puppet, Qp, Status, connect
from testbed import REPOSITORY, wait_until

NAMES = """
import fcntl, json, os, socket, struct
server = socket.create_server(("", 0))
client = socket.create_connection(("c", server.getsockname()[1]))
flags = socket.AI_CANONNAME | socket.AI_ADDRCONFIG
def ask(request):
    return fcntl.ioctl(client, request, struct.pack("40s", b"roce1"))[20:24]
print(json.dumps([
    socket.gethostname(), os.uname().nodename, socket.gethostbyname_ex("A"),
    socket.getaddrinfo("c", 7, socket.AF_INET, flags=flags)[0][3:],
    socket.gethostbyaddr("127.77.1.2")[0],
    socket.getnameinfo(("127.77.0.3", 7), socket.NI_NUMERICSERV),
    socket.if_nametoindex("roce1"), socket.inet_ntoa(ask(0x8915)), server.accept()[1][0]]))
"""
# Binds each address in turn, and keeps only the first.
BINDER = """
import ctypes, socket, struct, sys
cm = ctypes.CDLL("librdmacm.so.1")
for address in sys.argv[1:]:
    id = ctypes.c_void_p()
    assert not cm.rdma_create_id(None, ctypes.byref(id), None, 0x106)
    assert not cm.rdma_bind_addr(id, struct.pack("H2x4s8x", 2, socket.inet_aton(address)))
    assert address == sys.argv[1] or not cm.rdma_destroy_id(id)
print("bound", flush=True)
input()
"""


def traffic(host):
    counters = host.counters()
    return counters["tx_pkts"], counters["rx_pkts"]


@pytest.mark.parametrize("exchange", [
    RDMACM_UTILS["rping"], RDMACM_UTILS["udaddy"], perftest("ib_write_bw"),
    perftest_over_cm("ib_send_lat"), MIDDLEWARE["libfabric-msg"],
    replace(MIDDLEWARE["ucx-rc"], env={}),
], ids=["rping", "udaddy", "perftest", "perftest-cm", "libfabric", "ucx-by-default"])
def test_programs_raise_only_their_hosts_counters(host, exchange):
    bystander, a, b = host.cluster("c:2,a,b")
    exchange.run(a, b)
    assert min(*traffic(a), *traffic(b)) >= 10
    assert not any(bystander.counters().values()) and not any(bystander.counters("uroce1").values())


@pytest.mark.parametrize("library", ["ucx", "libfabric"])
def test_mpi_runs_four_ranks_on_four_hosts(host, library):
    members = host.cluster("a,b,c,d")
    script = shutil.copytree(REPOSITORY / "examples/mpi", host.folder / "mpi") / "run"
    mpirun = host.spawn(script, library, "a,b,c,d").finish(timeout=120)
    for rank, member in enumerate(members):
        assert f"rank {rank} of 4: point-to-point" in mpirun.stdout, str(mpirun)
        counters = member.counters()
        # In the largest all-to-all alone, each rank gets 1 MiB from each of the others.
        assert min(counters["tx_bytes"], counters["rx_bytes"]) >= 3 << 20


def test_each_host_sees_its_own_devices(host):
    a, b = host.cluster("a, B:2")
    show = "ibv_devices; rdma link; cat /sys/class/infiniband/*/ports/1/gids/0; ls /dev/infiniband"
    on_a, on_b = (member.run("sh", "-ec", show).stdout for member in (a, b))
    assert re.findall(r"ffff:(\S+)", on_a) == ["7f4d:0001"] and "1/1" not in on_a
    assert re.findall(r"ffff:(\S+)", on_b) == ["7f4d:0002", "7f4d:0102"]
    assert "uroce1/1 state ACTIVE physical_state LINK_UP netdev roce1" in on_b
    assert "uverbs1" in on_b and "uverbs1" not in on_a
    assert len(set(re.findall(r"\b[0-9a-f]{16}\b", on_a + on_b))) == 3
    assert host.uroce("host", "b", "address").stdout == "127.77.0.2\n"
    assert host.admin("ss", "-Htuan") == ""


def test_two_hosts_listen_on_one_port(host):
    a, b, c = host.cluster("a,b,c")
    servers = [member.start("cm_cases", "serve", "0.0.0.0").wait_for("listening")
               for member in (a, b)]
    listed = [member.run("rdma", "resource", "show", "cm_id").stdout for member in (a, b, c)]
    assert [listing.count("LISTEN") for listing in listed] == [1, 1, 0]
    c.run("cm_cases", "rejected", "127.0.0.1")
    for member, server in zip((b, a), reversed(servers)):
        assert server.status is None
        c.run("cm_cases", "connect", member.address)
        server.finish()
    assert "Cannot assign" in c.run("rping", "-s", "-a", a.address, status=None).stderr
    assert "no host of the cluster" in c.run("cm_cases", "unresolved", "127.77.0.9").stderr


def test_a_second_adapter_is_reached_through_the_like_one(host):
    a, b = host.cluster("a:2,b:2")
    b.address = "127.77.1.2"
    RDMACM_UTILS["rping"].run(b, a)
    for member in (a, b):
        assert member.counters("uroce1")["tx_pkts"] and not member.counters()["tx_pkts"]


def test_limits_bonds_and_adapters_are_each_hosts_own(host):
    a, b = host.cluster("a,b", "--limit", "qp=2", "--bond", "2", "--adapter", "mlx5")
    requester, responder = Puppet(a), Puppet(b)
    pairs = [connect(requester, responder, timeout=14) for _ in range(2)]
    assert requester.hoard("qp", 1)[0] == 0
    host.uroce("link", "b:member0", "down")
    for qp, _ in pairs:
        qp.perform(Op.WRITE)
    devices = json.loads(host.uroce("stat", "--json").stdout)["devices"]
    assert [[member["rx_pkts"] for member in device["members"]] for device in devices] == \
        [[1, 1], [0, 2]]
    assert [member["tx_pkts"] for member in devices[0]["members"]] == [1, 1]
    assert [(d["adapter"], d["failovers"]) for d in host.status()["devices"]] == \
        [("mlx5", 0), ("mlx5", 1)]


def test_a_qp_number_on_another_host_is_not_reached(host):
    a, b, c = host.cluster("a,b,c")
    lost, elsewhere = Qp(Puppet(a), timeout=12, retry_cnt=0), Qp(Puppet(c))
    elsewhere.connect(lost)
    lost.aim(b.address, elsewhere.qpn)
    lost.perform(Op.WRITE, expect=Status.RETRY_EXC_ERR)
    assert b.counters()["rx_roce_discards"] == 1 and traffic(c) == (0, 0)


def test_names_and_interfaces(host):
    _, b, _ = host.cluster("a,b:2,c")
    assert json.loads(b.run("/usr/bin/python3", "-c", NAMES).stdout) == [
        "b", "b", ["a", [], ["127.77.0.1"]], ["c", ["127.77.0.3", 7]], "b", ["c", "7"],
        1, "127.77.1.2", "127.77.0.2"]
    assert b.run("hostname", "-I").stdout.split() == ["127.77.0.2", "127.77.1.2"]


def test_a_script_on_no_host_starts_programs_on_hosts(host):
    script = "getent hosts host1; ibv_devices; uroce run --host host1 -- hostname"
    run = host.uroce("run", "--fault", "drop,host=host0", "--hosts", 2, "--", "sh", "-c", script)
    assert run.stdout.split() == ["127.77.0.2", "host1", "host1"]
    assert "on no host of the cluster" in run.stderr


def test_64_hosts_with_two_adapters_each(host):
    members = host.cluster("64:2")
    assert len(host.status()["devices"]) == 128
    last = members[-1]
    last.address = "127.77.1.64"
    last.uroce("fault", "add", "delay=1us,device=uroce1")
    RDMACM_UTILS["rping"].run(last, members[0])
    assert host.status()["faults"][0]["fired"] == last.counters("uroce1")["tx_pkts"] > 0
    assert sorted(tree.name for tree in (host.state / "host-trees").iterdir()) == \
        ["host0", "host63"]
    host.uroce("down")
    assert not (host.state / "host-trees").exists()


def test_a_new_daemon_takes_over_the_cluster(host):
    a, b, c = host.cluster("a,b,c")
    qp, _ = connect(Puppet(a), Puppet(b))
    host.uroce("partition", "a", "c")
    host.uroce("host", "c", "off")
    hosts = host.status()["hosts"]
    kill_daemon(host)
    qp.perform(Op.WRITE)
    assert host.status()["hosts"] == hosts
    assert a.run("cat", "/sys/class/infiniband/uroce0/ports/1/hw_counters/tx_pkts").stdout == "1\n"
    RDMACM_UTILS["rping"].run(a, b)


def test_mistakes_are_named(host):
    for hosts, words in {"a,b,A": "host a is repeated", "a b": "no host name", "a:9": "1 to 8",
                         "65": "1 to 64", "": "no host is named", "64:3": "128"}.items():
        assert_one_line(host.uroce("up", "--hosts", hosts, status=2), words)
    assert_one_line(host.uroce("up", "--hosts", 2, "--netdev", "lo", status=2), "no wire")
    assert_one_line(host.uroce("run", "--host", "a", "true", status=125), "--hosts")
    host.cluster("a,b")
    assert_one_line(host.uroce("run", "--host", "c", "true", status=125), "no host 'c'", "a or b")
    assert_one_line(host.uroce("run", "--hosts", "a", "true", status=125), "--hosts a,b")
    for command in ("status --host c", "--host=c stat", "explain --host c", "host c off",
                    "partition a c", "link c:uroce0 down", "capture --host c file",
                    "down --host c"):
        assert_one_line(host.uroce(*command.split(), status=1), "no host 'c'", "a or b")
    for command, status, words in [
            ("partition a a,b", 1, "host a is in two groups"), ("partition a,a b", 1, "repeated"),
            ("partition a", 2, "two or more"), ("link uroce0 down", 1, "--host"),
            ("host a reboot", 2, "address, off or on"),
            ("stat --host a --host b", 2, "repeated"), ("stat --host", 2, "name"),
            ("fault add drop,host=c", 2, "no host 'c'"),
            ("fault add drop,peer=c", 2, "no host 'c'"),
            ("fault add drop,peer=127.0.0.2", 1, "no host has the address"),
            ("fault add drop,host=a,device=uroce1", 1, "not there")]:
        assert_one_line(host.uroce(*command.split(), status=status), words)
    assert host.status()["faults"] == []


def test_near_misses_get_a_hint(host):
    assert_one_line(host.uroce("up", "--host", "a,b,c", status=2), "--hosts a,b,c")
    host.cluster("a,b,c")
    for command, status, words in [
            ("run --host b --fault drop,peer=c true", 125, "uroce fault add --host b drop,peer=c"),
            ("run --host b --limit qp=4 true", 125, "no --limit, but this asks for --limit qp=4"),
            ("fault add drop,peer=b,c", 2, "peer=a+b"), ("fault add drop,host=a,b", 2, "host=a+b"),
            ("fault add drop,host=a,device=b:uroce0", 2, "different hosts"),
            ("link b down", 1, "b:uroce0"), ("link --host a b down", 1, "b:uroce0")]:
        assert_one_line(host.uroce(*command.split(), status=status), words)


def test_a_typed_host_must_agree_with_the_target(host):
    a, b = host.cluster("a,b")
    rule = a.uroce("fault", "add", "drop,device=b:uroce0").stdout.strip()
    assert_one_line(host.uroce("fault", "remove", "--host", "a", rule, status=1), "host a")
    assert [len(member.status()["faults"]) for member in (a, b)] == [0, 1]
    assert_one_line(host.uroce("link", "--host", "a", "b:uroce0", "down", status=2), "host a")
    host.uroce("link", "--host", "B", "b:uroce0", "up")
    a.uroce("link", "b:uroce0", "down")
    a.uroce("fault", "remove", rule)
    assert b.status()["faults"] == [] and b.status()["devices"][0]["state"] == "DOWN"


def test_a_tcp_listener_counts_for_its_own_host(host):
    a, b = host.cluster("a,b")
    serve = ("import socket, time; s = socket.create_server(('', {}));"
             "print('ready', flush=True); time.sleep(60)")
    b.start("/usr/bin/python3", "-c", serve.format(7000)).wait_for("ready")
    host.start("/usr/bin/python3", "-c", serve.format(7001)).wait_for("ready")
    for member, port, status in [(b, 7000, 0), (host, 7000, 0), (a, 7000, 1), (a, 7001, 0)]:
        member.uroce("wait", "--timeout", 0, f"listening={port}", status=status)
    host.uroce("host", "a", "off")
    a.uroce("wait", "--timeout", 0, "listening=7001", status=1)


def test_a_bound_loopback_address_keeps_its_identity(host):
    host.up()
    for peer in (2, 3, 4):
        host.uroce("fault", "add", f"delay=1us,peer=127.0.0.{peer}")
    server = host.start("rping", "-s", "-a", "127.0.0.2")
    host.wait_for_cm_listener(server)
    client = host.start("rping", "-c", "-I", "127.0.0.3", "-a", "127.0.0.2")
    client.wait_until(lambda: host.counters()["tx_read_req"], "traffic")
    status = host.status()
    assert {qp["peer"] for qp in status["qps"]} == {"127.0.0.2", "127.0.0.3"}
    assert [rule["fired"] > 0 for rule in status["faults"]] == [True, True, False]
    assert_one_line(host.uroce("fault", "add", "drop,peer=10.77.0.9", status=1), "no peer")


def test_loopback_addresses_that_are_done_with_make_room_for_others(host):
    def gids():
        return {gid["address"]: gid["index"] for gid in host.status()["devices"][0]["gids"]}

    def bind(network, count):
        addresses = [f"{network}.{number + 1}" for number in range(count)]
        host.start("/usr/bin/python3", "-c", BINDER, *addresses).wait_for("bound")

    host.up()
    first_free = len(gids())
    bind("127.0.1", 100)
    assert gids()["127.0.1.1"] == first_free and "127.0.1.100" in gids()
    bind("127.0.2", 64 - len(gids()))
    host.admin("ip", "address", "add", "10.77.0.1/32", "dev", "lo")
    wait_until(lambda: "10.77.0.1" in gids(), "a GID for the new address")
    assert {"127.0.1.1", "127.0.2.1"} <= set(gids())
