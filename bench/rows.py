"""Every comparison, with its target."""
from . import costs, guest, instructions, peers, stress
from .lab import CHECKED, CLUSTER, LOSSY_VETH, ONE_HOST, TROUBLED_CLUSTER, VETH, Link
from .model import Peer, Row, Target, ratio_of_least
from .perftest import P99, bandwidth, latency, message_rate, settled_bandwidth

IDLE_OBJECTS = {"qp": 16_384, "mr": 100_000}
QPS_IN_A_ROUND = 70_000

ON_ONE_HOST = [
    *(Row(f"{operation}-bw", f"One host: ib_{operation}_bw, 1 MiB", "Gbit/s",
          bandwidth(ONE_HOST, operation), peers.UCX_BANDWIDTH, Target(">=", 1.1))
      for operation in ("write", "read", "send")),
    Row("write-bw-tcp", "One host: ib_write_bw, 1 MiB", "Gbit/s",
        bandwidth(ONE_HOST, "write"), peers.tcp_bandwidth(ONE_HOST), Target(">=", 1)),
    Row("instructions", "One 8 B SEND: post_recv, post_send and both polls", "instr.",
        lambda lab: instructions.of_one_send(lab.device_host()),
        target=Target("<=", instructions.SEND_TARGET)),
    # UCX's latency swings fourfold with where a hypervisor puts the two cores.
    Row("send-lat", "One host: ib_send_lat, 8 B", "us",
        latency(ONE_HOST, "send"), peers.UCX_LATENCY, Target("<=", 2), ratio_of_least),
    Row("send-lat-tcp", "One host: ib_send_lat, 8 B", "us",
        latency(ONE_HOST, "send"), peers.tcp_latency(ONE_HOST)),
    Row("message-rate", "One host: ib_write_bw, 8 B", "M/s",
        message_rate(ONE_HOST), peers.UCX_MESSAGE_RATE, Target(">=", 0.8)),
    Row("write-lat", "One host: ib_write_lat, 8 B", "us",
        latency(ONE_HOST, "write"), peers.tcp_latency(ONE_HOST), Target("<=", 0.5)),
    Row("write-lat-p99", "One host: ib_write_lat, 8 B, 99th percentile", "us",
        latency(ONE_HOST, "write", P99), peers.tcp_latency(ONE_HOST, 99), Target("<=", 1)),
]


def between_hosts(name: str, title: str, link: Link) -> list[Row]:
    return [
        Row(f"{name}-bw", f"{title}: ib_write_bw, 1 MiB", "Gbit/s", bandwidth(link, "write"),
            Peer("one host", bandwidth(ONE_HOST, "write")), Target(">=", 0.9)),
        Row(f"{name}-rate", f"{title}: ib_write_bw, 8 B", "M/s", message_rate(link),
            Peer("one host", message_rate(ONE_HOST)), Target(">=", 0.9)),
        Row(f"{name}-lat", f"{title}: ib_send_lat, 8 B", "us", latency(link, "send"),
            Peer("one host", latency(ONE_HOST, "send")), Target("<=", 1.11)),
    ]


IN_A_CLUSTER = [
    *between_hosts("cluster", "Cluster", CLUSTER),
    *between_hosts("bystanders", "Cluster, others broken", TROUBLED_CLUSTER),
    Row("cluster-start", "uroce up --hosts 64", "ms", costs.cluster_start,
        target=Target("<", 1000)),
]

ON_THE_WIRE = [
    Row("wire-bw", "veth: ib_write_bw, 1 MiB", "Gbit/s",
        bandwidth(VETH, "write"), peers.tcp_bandwidth(VETH), Target(">=", 1)),
    Row("wire-lat", "veth: ib_send_lat, 8 B", "us",
        latency(VETH, "send"), peers.tcp_latency(VETH), Target("<=", 1.3)),
    Row("wire-loss", "veth: ib_write_bw, 1 MiB, 1% of packets dropped", "Gbit/s",
        bandwidth(LOSSY_VETH, "write"), Peer("no loss", bandwidth(VETH, "write")),
        Target(">=", 0.4)),
    Row("incast", "veth: eight senders into one, fastest over slowest", "times",
        stress.incast_unfairness, target=Target("<=", 2)),
    Row("failover", "Bond of two veths: stall when a member dies", "ms",
        stress.failover_stall, target=Target("<=", 20)),
    Row("guest", "Emulated guest: ib_write_bw, 64 KiB, MTU 1024", "MiB/s",
        guest.bandwidth("uroce"), Peer("kernel rxe", guest.bandwidth("rxe")), Target(">=", 2)),
]

UNDER_THE_CHECKER = [
    Row("check-lat", "One host, --check: ib_send_lat, 8 B", "us", latency(CHECKED, "send"),
        Peer("unchecked", latency(ONE_HOST, "send")), Target("<=", 3)),
    Row("check-bw", "One host, --check: ib_write_bw, 1 MiB", "Gbit/s", bandwidth(CHECKED, "write"),
        Peer("unchecked", bandwidth(ONE_HOST, "write")), Target(">=", 0.5)),
]

AS_WORK_GROWS = [
    # perftest gives each QP a buffer; with larger ones this would measure the processor's caches.
    Row("busy-qps", "ib_write_bw, 4 KiB, on 1,024 QPs", "Gbit/s",
        settled_bandwidth(ONE_HOST, 4096, qps=1024),
        Peer("one QP", settled_bandwidth(ONE_HOST, 4096, qps=1)), Target(">=", 0.7)),
    *(Row(f"idle-{kind}s", f"Latency beside {count:,} idle {kind.upper()}s", "us",
          costs.scale("latency", kind, count), Peer("none idle", costs.scale("latency", kind, 0)),
          Target("<", 1.1))
      for kind, count in IDLE_OBJECTS.items()),
    *(Row(f"create-{kind}s", f"Creating {count:,} {kind.upper()}s", "ms",
          costs.scale("create", kind, count),
          Peer("a tenth", costs.scale("create", kind, count // 10)), Target("<=", 12))
      for kind, count in IDLE_OBJECTS.items()),
    *(Row(f"{which}-round", f"Creating {QPS_IN_A_ROUND:,} QPs again, {depth}", "ms",
          costs.scale("round", which, QPS_IN_A_ROUND),
          Peer("first round", costs.scale("round", "first", QPS_IN_A_ROUND)), Target("<=", bound))
      for which, depth, bound in (("second", "of the same depth", 1.25),
                                  ("deeper", "four times as deep", 4))),
    Row("reg-mr", "ibv_reg_mr in a process with 8,000 mappings", "us",
        costs.scale("register", 8000), Peer("100 mappings", costs.scale("register", 100)),
        Target("<=", 1.25)),
    Row("qp-memory", "An idle QP, beyond its rings", "bytes",
        costs.scale("memory", "qp", 4096), target=Target("<", 4096)),
    Row("threads", "Two threads on their own QPs and CQs, 8 B WRITEs", "M/s",
        costs.scale("threads", 2), Peer("two processes", costs.two_processes), Target(">=", 0.9)),
    Row("all-to-all", "64 processes on two cores connect and send, all to all", "s",
        costs.scale("all-to-all", 64)),
]

WITH_NO_WORK = [
    Row("idle-memory", "Shared memory of an idle pair of processes", "KiB",
        costs.idle_shared_kib, target=Target("<", 256)),
    Row("idle-cpu", "An idle device and two idle programs", "% core",
        costs.idle_cpu_percent, target=Target("<", 0.5)),
    Row("no-rdma", "A program that only reads files, under uroce run", "ms",
        costs.file_work("uroce", "run", "--"), Peer("by itself", costs.file_work()),
        Target("<=", 1.03)),
    Row("cold-start", "uroce run -- ibv_devices, with no daemon running", "ms",
        costs.cold_start, target=Target("<", 100)),
    Row("sweep-run", "What uroce sweep adds to each run", "ms",
        costs.sweep_overhead, target=Target("<", 50)),
]

ROWS = [*ON_ONE_HOST, *IN_A_CLUSTER, *ON_THE_WIRE, *UNDER_THE_CHECKER, *AS_WORK_GROWS,
        *WITH_NO_WORK]
