"""The tools with which operators read an adapter's counters."""
import json
import re

PORT = "/sys/class/infiniband/uroce0/ports/1"
LINK = ("link", "uroce0/1")
EXPORTER_PORT = 9100


def sysfs(host, folder):
    """The files of one of the port's folders, as a program under `uroce run` reads them."""
    listing = host.run("grep", "-r", "", f"{PORT}/{folder}").stdout
    return {name: int(value) for name, value in re.findall(r"(\w+):(\d+)\n", listing)}


def rdma_statistic(host, *words):
    return json.loads(host.run("rdma", "-j", "statistic", *words).stdout)


def perfquery(host, *options, program="perfquery"):
    report = host.run(program, *options).stdout
    return {name: int(value, 0) for name, value in re.findall(r"(?m)^(\w+):\.*(\w+)$", report)}


def node_exporter(host, mount=False):
    """The infiniband collector's samples for uroce0, without their common prefix."""
    program = ["uroce", "run", "--mount", "prometheus-node-exporter"] if mount else [
        "prometheus-node-exporter", f"--path.sysfs={host.status()['sysfs']}"]
    exporter = host.spawn(*program, "--collector.disable-defaults", "--collector.infiniband",
                          f"--web.listen-address=127.0.0.1:{EXPORTER_PORT}")
    host.wait_for_tcp_listener(exporter, EXPORTER_PORT)
    page = host.spawn("curl", "-sSf", f"http://127.0.0.1:{EXPORTER_PORT}/metrics").finish().stdout
    exporter.kill()
    assert 'node_scrape_collector_success{collector="infiniband"} 1' in page, exporter.stderr
    samples = re.findall(r'(?m)^node_infiniband_(\w+)\{[^}]*device="uroce0"[^}]*\} (\S+)$', page)
    return {name: float(value) for name, value in samples}
