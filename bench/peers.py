"""What people would use instead: TCP, and UCX over shared memory."""
import json

from .lab import ONE_HOST, Lab, Link, number, run_plain, table_row
from .model import Peer

GBITS_IN_A_MIB = (1 << 20) * 8 / 1e9


def tcp_bandwidth(link: Link) -> Peer:
    def measure(lab: Lab) -> float:
        client = run_plain(link.hosts(lab), 5201, "iperf3 -s -1", "iperf3 -c {address} -t 1 -J")
        return float(json.loads(client.stdout)["end"]["sum_received"]["bits_per_second"]) / 1e9

    return Peer("iperf3", measure)


def tcp_latency(link: Link, percentile: int = 50) -> Peer:
    def measure(lab: Lab) -> float:
        hosts = link.hosts(lab)
        common = f"--tcp -i {hosts[0].address} --nonblocked"
        # 14 bytes is sockperf's least.
        client = run_plain(hosts, 11111, f"sockperf sr {common}",
                           f"sockperf pp {common} -m 14 -t 1")
        return number(client, rf"percentile {percentile}\.000 = +([\d.]+)")

    return Peer("TCP, polling", measure)


def ucx(test: str, size: int, count: int, column: int, factor: float) -> Peer:
    def measure(lab: Lab) -> float:
        command = f"ucx_perftest {{address}} -t {test} -s {size} -n {count} -w {count // 10} -f"
        client = run_plain(ONE_HOST.hosts(lab), 13337, "ucx_perftest", command,
                           {"UCX_TLS": "posix"})
        return number(client, table_row(8, column)) * factor

    return Peer(f"UCX {test}", measure)


UCX_BANDWIDTH = ucx("tag_bw", 1 << 20, 8000, column=5, factor=GBITS_IN_A_MIB)
UCX_LATENCY = ucx("tag_lat", 8, 1_000_000, column=1, factor=1)
UCX_MESSAGE_RATE = ucx("tag_bw", 8, 8_000_000, column=7, factor=1e-6)
