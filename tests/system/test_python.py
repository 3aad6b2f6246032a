"""The installed Python module and its pytest plugin, and the example that uses them."""
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from testbed import BUILD, REPOSITORY, wait_until

pytestmark = pytest.mark.plain

TESTS = """
import pytest, uroce

@pytest.mark.uroce(hosts=2, options=["--limit", "qp=8"])
def test_passes(cluster):
    a, b = cluster
    b.start("rping", "-s", "-P")
    b.wait("listening=7174")
    with cluster.fault("duplicate,opcode=write") as lasting:
        with a.fault("drop,duration=1ms,opcode=cnp") as brief:
            a.run("rping", "-c", "-a", b.address, "-C", 5)
    assert (lasting.fired, brief.fired, cluster.status()["faults"]) == (5, 0, [])
    assert (a.counters()["tx_write_req"], b.counters()["tx_write_req"]) == (0, 5)
    with cluster.partition(a, [b]):
        with cluster.partition(a, b, one_way=True):
            assert [host["unreachable"] for host in cluster.status()["hosts"]] == [["host1"], []]
        assert all(host["unreachable"] for host in cluster.status()["hosts"])
    assert not any(host["unreachable"] for host in cluster.status()["hosts"])
    with a.unplugged():
        assert "uroce0" not in a.run("ibv_devices", check=False).stdout
    assert "uroce0" in a.run("ibv_devices").stdout
    with pytest.raises(uroce.Timeout, match="tx_write_req is 0"):
        a.wait("tx_write_req>0", timeout=0.01)
    with pytest.raises(uroce.Timeout, match="sleep 100"):
        a.run("sleep", 100, timeout=0.01)
    with pytest.raises(uroce.Error, match="exit status 3"):
        a.run("sh", "-c", "exit $CODE", env={"CODE": "3"})
    with pytest.raises(uroce.Error, match="ended before"):
        a.start("true").wait_for("anything")
    with pytest.raises(uroce.Error, match="dorp"), cluster.fault("dorp"):
        pass
    with pytest.raises(uroce.Error, match="--hosts"):
        uroce.Cluster("a,a")
    with uroce.Cluster("a", "--limit qp=8") as other:
        other["a"].run("true", options="--expect 'tx_bytes = 0'")

def test_fails(cluster):
    with cluster.fault("create=pd"):
        cluster["c"].run("ibv_rc_pingpong", "-g", 0)
"""
VICTIM = """
import time, uroce
cluster = uroce.Cluster("a,b")
program = cluster["b"].start("setsid", "--fork", "perl", "-le",
                             '$0 = "retitled"; $| = 1; print $$; sleep 100')
while not program.stdout:
    time.sleep(0.01)
daemon = cluster.status()["daemon_pid"]
print(cluster.directory, program.stdout.strip(), daemon, "ready", flush=True)
input()
cluster.close()
"""


@pytest.fixture
def prefix(host):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", host.folder / "prefix"], check=True,
                   stdout=subprocess.DEVNULL, umask=0o022)
    return host.folder / "prefix"


def python(host, prefix, *arguments):
    """With no `uroce` in PATH, so the module must find the one that it was installed with."""
    return host.spawn(sys.executable, *arguments, env={
        "PYTHONPATH": f"{prefix}/lib/python3/dist-packages", "PATH": "/usr/bin:/bin"})


def run_pytest(host, prefix, *arguments):
    return python(host, prefix, "-m", "pytest", "-p", "no:cacheprovider", "--strict-markers",
                  *arguments)


def test_the_fixture_drives_a_cluster_and_explains_a_failure(host, prefix):
    (host.folder / "test_mine.py").write_text(TESTS)
    output = run_pytest(host, prefix, "test_mine.py", "--uroce-seed", 42).finish(1).stdout
    assert "1 failed, 1 passed" in output and "FAILED test_mine.py::test_fails" in output, output
    explanation, programs = output.split("- uroce explain -")[1].split("- uroce programs -")
    assert "The rule create=pd has fired" in explanation and "--uroce-seed 42" in explanation
    assert "c: ibv_rc_pingpong -g 0 (exit status 1)" in programs


def test_the_example_in_the_manual_passes(host, prefix):
    code, = re.findall(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/ci.md").read_text())
    (host.folder / "test_manual.py").write_text(code)
    assert "1 passed" in run_pytest(host, prefix, "test_manual.py").finish().stdout


def test_a_c_programs_lines_arrive_while_it_runs(host, prefix):
    python(host, prefix, "-c", "import uroce\nwith uroce.Cluster('a') as cluster:\n"
           "    cluster['a'].start('ib_write_bw').wait_for('Waiting for client')").finish()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("killed", [False, True], ids=["closed", "killed"])
def test_a_cluster_leaves_nothing_behind(host, prefix, killed):
    victim = python(host, prefix, "-c", VICTIM).wait_for("ready\n")
    directory, *pids = victim.stdout.split()[:3]
    assert Path(directory).exists() and all(map(is_running, pids))
    if killed:
        victim.signal(signal.SIGKILL)
    else:
        victim.type()
        victim.finish()
    wait_until(lambda: not Path(directory).exists() and not any(map(is_running, pids)), "clean-up")


def test_a_users_own_prefix_needs_no_pythonpath(host):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", host.folder / ".local"], check=True,
                   stdout=subprocess.DEVNULL, umask=0o022,
                   env={"HOME": str(host.folder), "PATH": "/usr/bin:/bin"})
    found = host.spawn(sys.executable, "-c", "import uroce; print(uroce.__file__)").finish().stdout
    assert found.startswith(f"{host.folder}/.local/")
    assert Path(found.strip()).with_name("py.typed").exists()


def test_the_replicated_log_passes_its_tests(host, prefix):
    outcome = run_pytest(host, prefix, prefix / "share/uroce/examples/cluster").finish(timeout=300)
    assert "6 passed" in outcome.stdout, str(outcome)


@pytest.fixture
def example(host, prefix):
    folder = prefix / "share/uroce/examples/cluster"
    host.spawn("make", "-f", folder / "Makefile", "CFLAGS=-g -Wall -Wextra -Werror").finish()
    return folder


def test_the_replicated_log_runs_from_its_script(host, example):
    output = host.uroce("run", "--hosts", "a,b,c", "--expect", "tx_send_req=20", example / "run")
    assert output.stdout.count("stored 5: 5\n") == 2 and "committed 5\n" in output.stdout


def test_no_failed_call_crashes_or_hangs_the_replicated_log_or_makes_it_leak(host, example):
    sweep = host.spawn("uroce", "sweep", "--hosts", "a,b,c", "--faults", "calls", "--check=all",
                       "--jobs", 6, "--json", "--", example / "run").finish(timeout=600)
    assert json.loads(sweep.stdout)["totals"]["survived"] > 50
