"""`uroce run --mount`: sysfs for programs that bypass libc."""
import subprocess

import pytest

import exchanges
from readers import node_exporter
from testbed import wait_until

CLASS = "/sys/class/infiniband"
STATE = f"{CLASS}/uroce0/ports/1/state"
BARE = ("env", "-u", "LD_PRELOAD")
STATIC_CAT = """#include <stdio.h>
int main(int argc, char **argv)
{
    char line[80];
    FILE *file = fopen(argv[1], "r");
    return !file || !fgets(line, sizeof(line), file) || fputs(line, stdout) < 0;
}
"""


def mounted(host, *argv, **details):
    return host.uroce("run", "--mount", "--", *argv, **details)


def test_a_static_program_reads_the_tree(host):
    subprocess.run(["gcc", "-static", "-xc", "-", "-o", host.folder / "static"], text=True,
                   input=STATIC_CAT, check=True)
    assert "--mount" in host.run("./static", STATE, status=1).stderr
    program = mounted(host, "./static", STATE)
    assert (program.stdout, program.stderr) == ("4: ACTIVE\n", "")


def test_a_go_exporter_sees_the_traffic(host):
    host.up()
    exchanges.rping().run(host, host)
    wait_until(lambda: node_exporter(host, mount=True)["port_packets_transmitted_total"] >= 20,
               "the exporter to count the packets")


@pytest.mark.parametrize("prefix", [BARE, (), ("uroce", "run", "--mount", *BARE)],
                         ids=["bare", "preloaded", "nested"])
def test_sys_holds_what_libc_shows(host, prefix):
    find = ["find", "/sys/class", "/sys/devices", "/sys/bus/pci", "-maxdepth", 2,
            "-printf", r"%y %p %l\n"]
    expected = sorted(host.run(*find).stdout.splitlines())
    assert sorted(mounted(host, *prefix, *find).stdout.splitlines()) == expected
    files = [STATE, "/sys/class/net/lo/mtu", "/sys/class/misc/rdma_cm/dev"]
    assert mounted(host, *prefix, "cat", *files).stdout == host.run("cat", *files).stdout


def test_the_user_stays_and_the_mounts_are_private(host):
    who = ["sh", "-c", "id -u; id -g; grep CapEff /proc/self/status"]
    assert mounted(host, *who).stdout == host.run(*who).stdout
    host.admin("mount", "--make-rshared", "/")
    before = host.admin("cat", "/proc/self/mountinfo")
    # As root it makes no user namespace, which would by itself keep the mounts in.
    assert host.admin("env", f"UROCE_DIR={host.folder}/root", "uroce", "run", "--mount", *BARE,
                      "cat", STATE) == "4: ACTIVE\n"
    assert host.admin("cat", "/proc/self/mountinfo") == before


def test_verbs_reach_a_peer_outside(host):
    server = host.start("ib_write_lat", "-F", "-n", 20)
    host.wait_for_tcp_listener(server, exchanges.PERFTEST_PORT)
    client = host.uroce("run", "--mount", "--stats", "ib_write_lat", "-F", "-n", 20, "127.0.0.1")
    server.finish()
    assert "tx_write_req" in client.stderr


def test_forbidden_namespaces_are_named(host):
    script = "echo 0 >/proc/sys/user/max_mnt_namespaces; exec uroce run --mount -- echo ran"
    program = host.spawn("unshare", "--user", "--map-root-user", "sh", "-c", script).finish(125)
    assert "user.max_mnt_namespaces" in program.stderr and not program.stdout


def test_up_refuses_it(host):
    assert "--mount" in host.uroce("up", "--mount", status=2).stderr
