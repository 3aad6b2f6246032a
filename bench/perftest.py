"""Stock perftest on uroce."""
from .lab import ON_CLIENT_CORE, ON_SERVER_CORE, Lab, Link, Measure, number, table_row

PORT = 18515
BANDWIDTH, MILLIONS = table_row(5, 3), table_row(5, 4)
MEDIAN, P99 = table_row(9, 4), table_row(9, 7)


def perftest(link: Link, command: str, pattern: str) -> Measure:
    def measure(lab: Lab) -> float:
        server_host, client_host = link.devices(lab)
        argv = [*command.split(), "-F", "-x", "0"]
        server = server_host.start(*ON_SERVER_CORE, *argv)
        server_host.wait_for_tcp_listener(server, PORT)
        client = client_host.run(*ON_CLIENT_CORE, *argv, server_host.address)
        server.finish()
        return number(client, pattern)

    return measure


def bandwidth(link: Link, operation: str) -> Measure:
    return perftest(link, f"ib_{operation}_bw -s {1 << 20} -D 1 --report_gbits", BANDWIDTH)


def settled_bandwidth(link: Link, size: int, qps: int) -> Measure:
    """The middle second of three, since many QPs spend the first on touching their rings."""
    return perftest(link, f"ib_write_bw -s {size} -q {qps} -D 3 -f 1 --report_gbits", BANDWIDTH)


def message_rate(link: Link) -> Measure:
    return perftest(link, "ib_write_bw -s 8 -D 1", MILLIONS)


def latency(link: Link, operation: str, figure: str = MEDIAN) -> Measure:
    # Only a run of fixed length reports percentiles.
    return perftest(link, f"ib_{operation}_lat -s 8 -n 50000", figure)
