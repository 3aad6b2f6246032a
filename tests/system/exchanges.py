"""Stock servers and clients: how to start each pair, and what shows that it did its work."""
import re
from dataclasses import dataclass, field

PERFTEST_PORT = 18515  # the pingpong programs use it too
PERFTEST_ROW = r"(?m)^ *\d+ +50 +\d+\.\d+"
# These programs report damaged data and still exit with 0.
COMPLAINTS = re.compile(r"invalid data|data mismatch|verification failed|corrupt", re.IGNORECASE)


@dataclass(frozen=True)
class Exchange:
    """Two command lines, in which {address} stands for the server's address."""

    server: str
    client: str
    proof: str  # a pattern in the client's output
    tcp_port: int | None = None  # where the server listens, unless it listens with rdma_cm
    ipv6: bool = False
    env: dict[str, str] = field(default_factory=dict)

    def run(self, server_host, client_host, timeout=60):
        """Run both ends to a clean finish. Returns the client's output."""
        address = server_host.address6 if self.ipv6 else server_host.address
        server = server_host.start(*self.server.format(address=address).split(), env=self.env)
        if self.tcp_port:
            server_host.wait_for_tcp_listener(server, self.tcp_port)
        else:
            server_host.wait_for_cm_listener(server)
        client = client_host.start(*self.client.format(address=address).split(), env=self.env)
        for program in (client, server):
            program.finish(timeout=timeout)
            assert not COMPLAINTS.search(program.stdout + program.stderr), str(program)
        assert re.search(self.proof, client.stdout), str(client)
        return client.stdout


def symmetric(command, proof, **details):
    """For programs whose client is the server's command line and an address."""
    return Exchange(command, command + " {address}", proof, **details)


def rping(ipv6=False):
    common = "-a {address} -C 20 -S 5000 -V"
    return Exchange(f"rping -s {common}", f"rping -c -v {common}", "rdma-ping-19:", ipv6=ipv6)


def pingpong(kind, gid="0"):
    size = 512 if kind == "ud" else 16384
    return symmetric(f"ibv_{kind}_pingpong -g {gid} -c -n 50 -s {size}", "50 iters in",
                     tcp_port=PERFTEST_PORT)


def perftest(program, gid="0"):
    return symmetric(f"{program} -F -n 50 -x {gid}", PERFTEST_ROW, tcp_port=PERFTEST_PORT)


def perftest_over_cm(program):
    return symmetric(f"{program} -F -n 50 -R", PERFTEST_ROW)


def fio(verb):
    common = "fio --name=job --ioengine=rdma --port=8998 --bs=64k --size=2m"
    # fio allows no RNR retry, so its server must have a receive posted for every block.
    return Exchange(f"{common} --iodepth={32 if verb == 'send' else 4} --rw=read",
                    f"{common} --iodepth=4 --rw=write --verb={verb} --hostname={{address}}",
                    r"err= 0(?s:.*)io=2048KiB")


def fi_pingpong(endpoint):
    size = 512 if endpoint == "dgram" else 65536
    return symmetric(f"fi_pingpong -p verbs -e {endpoint} -c -I 20 -S {size}", r"\s20 +=20\s",
                     tcp_port=47592)


def ucx_perftest(transports):
    return Exchange("ucx_perftest", "ucx_perftest {address} -t tag_bw -s 65536 -n 100 -w 10",
                    r"Final: +100 ", tcp_port=13337, env={"UCX_TLS": transports})


RDMACM_UTILS = {
    "rping": rping(),
    "rping-ipv6": rping(ipv6=True),
    "ucmatose": Exchange("ucmatose -c 4", "ucmatose -c 4 -s {address}",
                         r"test complete\nreturn status 0"),
    "udaddy": Exchange("udaddy", "udaddy -s {address}", r"test complete\nreturn status 0"),
    "rdma_client": Exchange("rdma_server", "rdma_client -s {address}", "rdma_client: end 0"),
    "rstream": Exchange("rstream -T v -S 10000 -C 10 -I 2",
                        "rstream -T v -S 10000 -C 10 -I 2 -s {address}", r"custom +9\.7k +10 +2 "),
}

PERFTEST_OVER_CM = {
    name: perftest_over_cm(name)
    for name in (f"ib_{operation}_{measure}" for operation in ("write", "read", "send", "atomic")
                 for measure in ("bw", "lat"))
}

MIDDLEWARE = {
    "qperf": Exchange("qperf", "qperf {address} -cm1 -t 1 rc_lat rc_rdma_write_bw quit",
                      r"(?s)latency +=.*bw +=", tcp_port=19765),
    **{f"fio-{verb}": fio(verb) for verb in ("write", "read", "send")},
    **{f"libfabric-{endpoint}": fi_pingpong(endpoint) for endpoint in ("msg", "rdm", "dgram")},
    # UCX sets up its RC connections over UD.
    "ucx-rc": ucx_perftest("rc_verbs,ud_verbs"),
    "ucx-ud": ucx_perftest("ud_verbs"),
}
