"""The MPI example: four ranks on four hosts, over UCX and over libfabric."""
import shutil

import pytest

from testbed import REPOSITORY
from topologies import switched_hosts

RANKS = 4
LIBRARIES = pytest.mark.parametrize("library", ["ucx", "libfabric"])
# In the largest all-to-all alone, each rank gets 1 MiB from each of the others.
LEAST_BYTES = (RANKS - 1) << 20
# The ranks outnumber the cores of a small machine, and cannot know it.
SHARE_CORES = ["--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]


def copy_example(host):
    return shutil.copytree(REPOSITORY / "examples/mpi", host.folder / "mpi") / "run"


def stand_in_for_ssh(hosts):
    """A script that runs a command on the host with a given address."""
    for host in hosts:
        shell = host.spawn("busybox", "nc", "-ll", "-p", 7000, "-e", "/bin/sh")
        host.wait_for_tcp_listener(shell, 7000)
    script = hosts[0].folder / "remote"
    script.write_text('#!/bin/bash\nexec 3<>"/dev/tcp/$1/7000"; shift\n'
                      'echo "$* 2>&1; exit" >&3; exec cat <&3\n')
    script.chmod(0o755)
    return script


def assert_every_rank_is_correct(mpirun):
    for rank in range(RANKS):
        assert f"rank {rank} of {RANKS}: point-to-point" in mpirun.stdout, str(mpirun)


@LIBRARIES
def test_four_hosts(bed, library):
    hosts = switched_hosts(bed, RANKS)
    for host in hosts:
        host.up()
    addresses = ",".join(host.address for host in hosts)
    mpirun = hosts[0].spawn(copy_example(hosts[0]), library, addresses, "eth0", *SHARE_CORES,
                            "--mca", "plm_rsh_agent", stand_in_for_ssh(hosts),
                            "--mca", "plm_rsh_no_tree_spawn", 1)
    assert_every_rank_is_correct(mpirun.finish(timeout=90))
    for host in hosts:
        counters = host.counters()
        assert min(counters["tx_bytes"], counters["rx_bytes"]) >= LEAST_BYTES


@LIBRARIES
def test_one_host(bed, library):
    host = bed.addressed_host()
    host.up()
    assert_every_rank_is_correct(host.spawn(copy_example(host), library).finish(timeout=90))
    assert host.counters()["rx_bytes"] >= RANKS * LEAST_BYTES


@LIBRARIES
def test_no_finding_as_mlx5(bed, library):
    host = bed.addressed_host()
    host.up("--adapter", "mlx5")
    mpirun = host.spawn(*bed.sanitizer, "uroce", "run", "--check", "--", copy_example(host),
                        library)
    assert_every_rank_is_correct(mpirun.finish(timeout=90))
    assert host.counters()["rx_bytes"] >= RANKS * LEAST_BYTES
