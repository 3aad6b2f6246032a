"""Test RDMA programs on a cluster of uroce's software adapters. This drives the `uroce` command.

    with uroce.Cluster("a,b") as cluster:
        cluster["b"].start("rping", "-s", "-P")
        cluster["b"].wait("listening=7174")
        with cluster.fault("drop=2%"):
            cluster["a"].run("rping", "-c", "-a", "b", "-C", 100)
"""
from .cluster import Cluster, Fault, Host
from .program import Error, Program, Timeout

__all__ = ["Cluster", "Error", "Fault", "Host", "Program", "Timeout"]
