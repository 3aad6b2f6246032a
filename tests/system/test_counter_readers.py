"""Every standard reader of counters gives the same, true and fresh values."""
import re
from dataclasses import replace

import pytest

import exchanges
from observing import eventually, sysfs_port
from puppets import MTU, UC, UD, Op, Puppet, Qp, Status, connect, start_puppets
from readers import LINK, PORT, node_exporter, perfquery, rdma_statistic, sysfs
from sniffing import decode, sniff
from transfers import transfer

PORT_FILES = {
    "symbol_error", "link_error_recovery", "link_downed", "port_rcv_errors",
    "port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors", "port_xmit_discards",
    "port_xmit_constraint_errors", "port_rcv_constraint_errors", "local_link_integrity_errors",
    "excessive_buffer_overrun_errors", "VL15_dropped", "port_xmit_data", "port_rcv_data",
    "port_xmit_packets", "port_rcv_packets", "port_xmit_wait", "unicast_xmit_packets",
    "unicast_rcv_packets", "multicast_xmit_packets", "multicast_rcv_packets",
}
TRAFFIC = ("tx_pkts", "tx_bytes", "rx_pkts", "rx_bytes")
WRITES = "tx_write_req"
# Prints the file for each line of input, through one descriptor.
REREADER = """
import os, sys
descriptor = os.open(sys.argv[1], os.O_RDONLY)
for number, line in enumerate(sys.stdin):
    print(f"read {number}:", int(os.pread(descriptor, 64, 0)), flush=True)
"""


@pytest.fixture
def puppets(host):
    return start_puppets((host, host))


def traffic(values, *names, word=1):
    """Packets and bytes sent, then received, from a reader whose data comes in words."""
    return [values[name] * scale for name, scale in zip(names, [1, word] * 2)]


def plain_statistic(host):
    report = host.run("rdma", "statistic", "show", *LINK).stdout
    return {name: int(value) for name, value in re.findall(r"(\w+) (\d+)\b", report)}


def prometheus_traffic(host):
    page = host.uroce("stat", "--prometheus").stdout
    return [float(re.search(rf'(?m)^uroce_{name}_total\{{device="uroce0"[^}}]*\}} (\S+)', page)[1])
            for name in TRAFFIC]


def test_all_readers_agree_with_a_capture(wire):
    host, _ = wire
    for each in wire:
        each.up()
    with sniff(wire) as capture:
        transfer(wire, "stream", "--bytes", "2M")
        transfer(wire, "matrix", "--type", "ud", "--size", 5)
        exchanges.rping().run(*wire)
    packets = decode(capture, "ip.src", "ip.len")
    sent, received = ([int(length) for source, length in packets if source == each.address]
                      for each in wire)
    truth = [len(sent), sum(sent), len(received), sum(received)]
    counters = host.counters()
    assert traffic(counters, *TRAFFIC) == prometheus_traffic(host) == truth

    assert sysfs(host, "hw_counters") == {**counters, "lifespan": 0}
    assert plain_statistic(host) == counters
    events, gauges = rdma_statistic(host, "show", *LINK)  # too many for one netlink message
    assert {**events, **gauges} == {"ifname": "uroce0", "port": 1, **counters}
    assert traffic(sysfs(host, "counters"), "port_xmit_packets", "port_xmit_data",
                   "port_rcv_packets", "port_rcv_data", word=4) == truth
    for options in ([], ["-x"]):
        assert traffic(perfquery(host, *options), "PortXmitPkts", "PortXmitData", "PortRcvPkts",
                       "PortRcvData", word=4) == truth
    eventually(lambda: traffic(node_exporter(host), "port_packets_transmitted_total",
                               "port_data_transmitted_bytes_total", "port_packets_received_total",
                               "port_data_received_bytes_total"), truth)


def test_node_exporter_reports_the_port(host):
    host.up()
    samples = node_exporter(host)
    assert (samples["info"], samples["state_id"], samples["physical_state_id"]) == (1, 4, 5)
    assert samples["rate_bytes_per_second"] == 100e9 / 8


@pytest.mark.parametrize("options", [[], ["--bond", "2"]], ids=["plain", "bond"])
def test_promtool_accepts_the_metrics(host, options):
    host.up(*options)
    transfer((host, host), "fetch-add", "--count", 5)
    check = host.spawn("sh", "-ec", "uroce stat --prometheus >metrics; grep -q uroce0 metrics;"
                       "promtool check metrics <metrics").finish()
    assert check.stdout + check.stderr == ""


def test_port_folder_has_the_21_files(host):
    assert set(sysfs(host, "counters")) == PORT_FILES


def test_multicast_is_told_from_unicast(host):
    host.up()
    host.run("cm_cases", "multicast-one-copy-each", host.address)
    files = sysfs(host, "counters")
    for way in ("xmit", "rcv"):
        assert files[f"multicast_{way}_packets"] > 0
        assert files[f"multicast_{way}_packets"] + files[f"unicast_{way}_packets"] == \
            files[f"port_{way}_packets"]


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_counts_outlive_their_process(host, puppets, end):
    connect(*puppets)[0].perform(Op.WRITE, count=5)
    before = host.counters()
    for puppet in puppets:
        puppet.exit() if end == "exit" else puppet.program.kill()
    eventually(host.counters, {name: 0 if name.startswith("active_") else value
                               for name, value in before.items()})
    # The newcomers take over the places of the dead.
    connect(Puppet(host), Puppet(host))[0].perform(Op.WRITE, count=2)
    assert host.counters()[WRITES] == 7


def test_counts_pass_32_bits(host, puppets):
    a, _ = connect(*puppets)
    for _ in range(4200 // 60):
        a.perform(Op.WRITE, 1 << 20, count=60)
    sent = host.counters()["tx_bytes"]
    assert sent > 1 << 32
    assert sysfs(host, "hw_counters")["tx_bytes"] == plain_statistic(host)["tx_bytes"] == sent


def rereader(host, name):
    program = host.start("python3", "-c", REREADER, f"{PORT}/{name}")

    def read():
        label = f"read {program.stdout.count('read')}:"
        program.type()
        program.wait_until(lambda: re.search(rf"{label} \d+\n", program.stdout), "a value")
        return int(program.stdout.split()[-1])

    return read


@pytest.mark.parametrize("name, step", [(f"hw_counters/{WRITES}", 1),
                                        ("counters/port_xmit_packets", 2)])
def test_descriptor_kept_open_reads_fresh_values(host, puppets, name, step):
    a, _ = connect(*puppets)
    read = rereader(host, name)
    for count in range(12):
        assert read() == count * step
        a.perform(Op.WRITE)


def test_files_follow_for_readers_outside_uroce(host, puppets):
    a, _ = connect(*puppets)
    with open(sysfs_port(host) / "hw_counters" / WRITES, "rb", buffering=0) as file:
        def reread():
            file.seek(0)
            return int(file.read())

        for total in (9, 18):
            a.perform(Op.WRITE, count=9)
            eventually(reread, total, timeout=3)


def set_lifespan(host, value, status=0):
    return host.run("bash", "-c", f"echo {value} >{PORT}/hw_counters/lifespan", status=status)


def test_lifespan_keeps_a_snapshot(host, puppets):
    a, _ = connect(*puppets)
    read = rereader(host, f"hw_counters/{WRITES}")
    set_lifespan(host, 10000)
    assert read() == 0
    a.perform(Op.WRITE)
    assert read() == 0
    assert sysfs(host, "hw_counters")["lifespan"] == 10000
    set_lifespan(host, 100)
    eventually(read, 1)


@pytest.mark.parametrize("value", ["10001", "-1", "soon"])
def test_bad_lifespan_does_not_take(host, value):
    host.up()
    set_lifespan(host, 25)
    set_lifespan(host, value, status=None)
    eventually(lambda: sysfs(host, "hw_counters").get("lifespan"), 25, timeout=3)


def test_perftest_reports_counters_of_both_folders(wire):
    plain = exchanges.perftest("ib_write_bw")
    report = replace(plain, client=f"{plain.client} -W counters/port_xmit_data,"
                     f"hw_counters/{WRITES}").run(*wire)
    changes = {name: int(value) for name, value in re.findall(r"\t\S*?(\w+)=(\d+)", report)}
    assert changes[WRITES] == 50
    assert 50 * 65536 < 4 * changes["port_xmit_data"] < 2 * 50 * 65536


def qp_statistic(host, *words, status=0):
    return host.run("rdma", "statistic", "qp", words[0], *LINK, *words[1:], status=status)


def sets(host):
    """For each per-QP set, by the numbers of its QPs, its row."""
    return {frozenset(row["lqpn"]): row for row in rdma_statistic(host, "qp", "show", *LINK)}


def numbers(*qps):
    return frozenset(qp.qpn for qp in qps)


def writes_by_set(host):
    return {qps: row[WRITES] for qps, row in sets(host).items()}


def test_automatic_sets_by_type(host, puppets):
    qp_statistic(host, "set", "auto", "type", "on")
    assert rdma_statistic(host, "qp", "mode")[0]["mode"] == "qp auto type on"
    first, second, unreliable = connect(*puppets), connect(*puppets), connect(*puppets, type=UC)
    for count, (a, _) in enumerate([first, second, unreliable], 1):
        a.perform(Op.WRITE, MTU, count=2 * count + 1)
    assert {qps: (row["qp-type"], row[WRITES]) for qps, row in sets(host).items()} == \
        {numbers(*first, *second): ("RC", 8), numbers(*unreliable): ("UC", 7)}
    assert host.counters()[WRITES] == 15


def test_automatic_sets_by_pid(host, puppets):
    qp_statistic(host, "set", "auto", "pid", "on")
    (a, b), (c, d) = connect(*puppets), connect(*puppets, type=UD)
    a.perform(Op.WRITE, count=3)
    assert {qps: (row["pid"], row[WRITES], row["rx_write_requests"])
            for qps, row in sets(host).items()} == \
        {numbers(a, c): (a.puppet.pid, 3, 0), numbers(b, d): (b.puppet.pid, 0, 3)}
    qp_statistic(host, "set", "auto", "off")
    later = numbers(*connect(*puppets))
    assert not any(later & qps for qps in sets(host))


def test_bound_set_counts_from_binding_and_the_port_loses_nothing(host, puppets):
    (a, _), (c, _) = connect(*puppets), connect(*puppets)
    a.perform(Op.WRITE, count=1)
    qp_statistic(host, "bind", "lqpn", a.qpn)
    a.perform(Op.WRITE, count=2)
    c.perform(Op.WRITE, count=4)
    assert writes_by_set(host) == {numbers(a): 2}
    number = sets(host)[numbers(a)]["cntn"]
    qp_statistic(host, "bind", "lqpn", c.qpn, "cntn", number)
    c.perform(Op.WRITE, count=8)
    assert writes_by_set(host) == {numbers(a, c): 10}
    qp_statistic(host, "unbind", "cntn", number, "lqpn", a.qpn)
    a.perform(Op.WRITE, count=16)
    assert writes_by_set(host) == {numbers(c): 10}
    qp_statistic(host, "unbind", "cntn", number)
    assert sets(host) == {} and plain_statistic(host)[WRITES] == 31


def test_set_keeps_the_counts_of_a_destroyed_qp_and_ends_with_its_process(host, puppets):
    qp_statistic(host, "set", "auto", "pid", "on")
    (a, _), (c, _) = connect(*puppets, rnr_retry=0), connect(*puppets)
    a.perform(Op.SEND, expect=Status.RNR_RETRY_EXC_ERR)
    a.ask("destroy")
    assert sets(host)[numbers(c)]["retry_rnr_exceeded_err"] == 1
    for puppet in puppets:
        puppet.program.kill()
    eventually(lambda: sets(host), {})
    assert plain_statistic(host)["retry_rnr_exceeded_err"] == 1


def test_bad_bindings_get_the_kernels_errors(host, puppets):
    qp = Qp(puppets[0])
    qp.connect(qp)
    qp_statistic(host, "bind", "lqpn", qp.qpn)
    for qpn, message in [(qp.qpn, "Invalid argument"), (0xabcde, "No such file")]:
        refusal = qp_statistic(host, "bind", "lqpn", qpn, status=None)
        assert refusal.status != 0 and message in refusal.stderr
