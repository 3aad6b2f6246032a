"""`uroce status`, `stat` and `explain` on uroce's own devices."""
import json
import re
import subprocess
from pathlib import Path

import pytest

from puppets import REGION_BYTES, Op, Puppet, Qp, State, Status, connect, start_puppets
from testbed import REPOSITORY
from transfers import Transfer

# Quotes, a backslash, an escape sequence, a line break, UTF-8 and a byte that is not.
ODD_NAME = b'a"\\%s\x1b[1m\n\xc3\xa9\xff'
ODD_NAME_SHOWN = 'a"\\%s?[1m?é?'


def stat(host, *options):
    return json.loads(host.uroce("stat", "--json", *options).stdout)


def counters(host, *options):
    [device] = stat(host, *options)["devices"]
    return device["counters"]


def has_row(text, *cells):
    """Whether some line starts with these cells."""
    pattern = " +".join(re.escape(str(cell)) for cell in cells)
    return re.search(rf"(?m)^ *{pattern}( |$)", text)


def connected(host, *options):
    host.options += options
    return connect(*start_puppets((host, host)))


def write_past_the_end(a, b):
    a.perform(Op.WRITE, 64, Status.REM_ACCESS_ERR, target=b.region.address + REGION_BYTES - 56)


@pytest.mark.parametrize("command", ["status", "stat", "explain"])
def test_without_devices_the_cure_is_named(host, command):
    outcome = host.uroce(command, status=1)
    assert "no devices are up" in outcome.stderr and "uroce up" in outcome.stderr
    assert outcome.stdout == ""


def test_status_json_without_devices(host):
    output = host.uroce("status", "--json", status=1).stdout
    assert json.loads(output) == {"running": False, "devices": []}


@pytest.mark.parametrize("arguments, complaint", [
    ("status extra", "extra"), ("status --xml", "--xml"), ("stat extra", "extra"),
    ("stat --json --prometheus", "not both"), ("stat --pid 1 --qp 2", "only one"),
    ("stat --pid 1 --sysfs /sys", "only one"), ("stat --pid me", "process id"),
    ("stat --pid 0", "process id"), ("stat --qp 0x1000000", "QP number"), ("stat --qp", "--qp"),
    ("top --interval 0", "0.05 to 3600"), ("top extra", "extra"), ("doctor extra", "extra"),
    ("explain a b", "one counter"), ("explain --markdown tx_pkts", "alone"),
    ("explain out_of_bufer", "the nearest is out_of_buffer"), ("explain zzzzzzzzzz", "stat --all"),
    ("explain 24", "from 0 to 23"), ("explain IBV_WC_RETRY_EXC", "is IBV_WC_RETRY_EXC_ERR"),
])
def test_usage_errors(host, arguments, complaint):
    assert complaint in host.uroce(*arguments.split(), status=2).stderr


def test_status_shows_devices_processes_qps_and_faults(host):
    a, b = connected(host, "--limit", "memory=64M", "--fault", "duplicate,opcode=write,count=1")
    idle = Qp(a.puppet)
    a.perform(Op.WRITE)
    status = host.status()
    assert status["running"] and status["persistent"]
    assert status["version"] in host.uroce("--version").stdout
    assert (status["state_dir"], status["sysfs"]) == (str(host.state), f"{host.state}/sys")
    [device] = status["devices"]
    assert (device["name"], device["state"], device["mtu"]) == ("uroce0", "ACTIVE", 4096)
    assert device["gids"][0] == {"index": 0, "address": "127.0.0.1", "netdev": "lo"}
    assert device["resources"]["memory"]["limit"] == 64 << 20
    assert {process["pid"]: process["resources"]["rc_qp"] for process in status["processes"]} == \
        {a.puppet.pid: 2, b.puppet.pid: 1}
    qps = {qp["qpn"]: qp for qp in status["qps"]}
    assert qps.keys() == {a.qpn, b.qpn, idle.qpn}
    assert qps[a.qpn] == {"qpn": a.qpn, "device": "uroce0", "type": "RC", "state": "RTS",
                          "pid": a.puppet.pid, "command": "puppet", "peer": "127.0.0.1",
                          "peer_qpn": b.qpn, "member": None, "active_member": None}
    assert (qps[idle.qpn]["peer"], qps[idle.qpn]["peer_qpn"]) == (None, None)
    assert status["faults"] == [{"id": 1, "rule": "duplicate,opcode=write,count=1", "fired": 1}]

    text = host.uroce("status").stdout
    assert f"daemon pid {status['daemon_pid']}" in text
    assert has_row(text, 0, "127.0.0.1", "lo") and has_row(text, "memory", "3 MiB", "64 MiB")
    assert has_row(text, a.puppet.pid, "puppet")
    assert has_row(text, hex(a.qpn), "uroce0", "RC", "RTS", a.puppet.pid, "127.0.0.1", hex(b.qpn))
    assert has_row(text, 1, "duplicate,opcode=write,count=1", 1)


def test_bond_members_show_everywhere(host):
    a, _ = connected(host, "--bond", "2")
    home = next(qp["member"] for qp in host.status()["qps"] if qp["qpn"] == a.qpn)
    [refuge] = {"member0", "member1"} - {home}
    host.uroce("link", home, "down")
    a.perform(Op.WRITE)
    status = host.uroce("status").stdout
    assert has_row(status, home, "down") and has_row(status, refuge, "up")
    assert re.search(rf"(?m)^ *{a.qpn:#x} .* {home} +{refuge}$", status)
    [device] = stat(host)["devices"]
    sent = {member["name"]: member["tx_pkts"] for member in device["members"]}
    assert sent == {home: 0, refuge: device["counters"]["tx_pkts"]} and device["failovers"] == 1
    text = host.uroce("stat").stdout
    assert "failovers: 1" in text and has_row(text, refuge, "up", sent[refuge])
    assert f"uroce link {home} up" in host.uroce("explain").stdout


def test_stat_groups_what_is_not_zero_in_human_units(host):
    a, _ = connected(host)
    a.perform(Op.WRITE, REGION_BYTES, count=2)
    text = host.uroce("stat").stdout
    assert re.findall(r"(?m)^  (\w+)$", text) == ["port", "requester", "responder", "resource"]
    assert re.search(r"tx_bytes +2\.\d MiB", text) and has_row(text, "tx_write_req", 2)
    assert re.search(r"tx_pkts +2,\d\d\d", text)
    assert "tx_read_req" not in text and "sent_bytes" not in text
    everything = host.uroce("stat", "--all").stdout
    assert has_row(everything, "tx_read_req", 0) and "sent_bytes" in everything
    assert counters(host) == {name: value for name, value in host.counters().items() if value}


def test_stat_of_a_process_and_of_a_qp(host):
    a, b = connected(host)
    other, _ = connect(a.puppet, b.puppet)
    a.perform(Op.WRITE, count=3)
    other.perform(Op.WRITE, count=4)
    process = counters(host, "--all", "--pid", a.puppet.pid)
    assert [process[name] for name in ("tx_write_req", "rx_write_requests", "active_qps")] == \
        [7, 0, 2]
    assert counters(host, "--qp", a.qpn)["tx_write_req"] == 3
    assert counters(host, "--qp", hex(other.qpn))["tx_write_req"] == 4
    assert counters(host, "--qp", hex(b.qpn).upper())["rx_write_requests"] == 3
    assert host.uroce("stat", "--qp", a.qpn).stdout.startswith(f"uroce0, QP {a.qpn:#x}\n")
    a.puppet.exit()
    for options in (("--pid", a.puppet.pid), ("--qp", a.qpn), ("--qp", 1), ("--qp", 0xffffff)):
        assert "uroce status" in host.uroce("stat", *options, status=1).stderr


def test_one_device_of_two(bed):
    host, peer = bed.wire_pair()
    bed.cable(host, peer, "eth1", 1)
    host.up("--netdev", "eth1")
    assert [each["name"] for each in stat(host)["devices"]] == ["uroce0", "uroce1"]
    assert [each["name"] for each in stat(host, "--device", "uroce1")["devices"]] == ["uroce1"]
    assert "uroce0, uroce1" in host.uroce("stat", "--device", "uroce", status=1).stderr


def test_prometheus_output_passes_promtool(host):
    a, _ = connected(host, "--bond", "2")
    a.perform(Op.WRITE, count=3)
    for options, labels in (((), ""), (("--pid", a.puppet.pid), f',pid="{a.puppet.pid}"'),
                            (("--qp", a.qpn), f',qpn="{a.qpn:#x}"')):
        page = host.uroce("stat", "--prometheus", *options).stdout
        subprocess.run(["promtool", "check", "metrics"], input=page.encode(), check=True,
                       timeout=30)
        assert f'uroce_tx_write_req_total{{device="uroce0"{labels}}} 3\n' in page


def test_run_stats_prints_only_what_the_command_caused(host):
    a, _ = connected(host)
    a.perform(Op.READ)
    outcome = host.uroce("run", "--stats", "--", "verbs_cases", "rnr_retries_run_out")
    assert has_row(outcome.stderr, "retry_rnr_exceeded_err")
    assert "tx_read_req" not in outcome.stderr and outcome.stdout == "passed\n"


def test_output_that_cannot_be_written_is_a_failure(host):
    outcome = host.spawn("sh", "-c", "uroce explain tx_pkts >/dev/full").finish(1)
    assert "cannot write" in outcome.stderr


def test_a_process_name_stays_text(host):
    name = host.folder / ODD_NAME.decode(errors="surrogateescape")
    name.symlink_to(host.testbed.folder / "programs/puppet")
    program = host.start(name)
    program.type("open")
    program.wait_for("pid=")
    assert [process["command"] for process in host.status()["processes"]] == [ODD_NAME_SHOWN]
    assert ODD_NAME_SHOWN in host.uroce("status").stdout


@pytest.mark.parametrize("name, words", [
    ("out_of_buffer", ["no receive posted", "Post more receives"]),
    ("RCVD_RNR_ERR", ["rnr_nak_retry_err", "The peer had no receive posted"]),
    ("port_xmit_data", ["four octets"]),
])
def test_explain_a_counter_without_devices(host, name, words):
    text = host.uroce("explain", name).stdout
    assert all(word in text for word in words), text


def test_explain_knows_every_completion_status(host):
    header = Path("/usr/include/infiniband/verbs.h").read_text()
    names = re.findall(r"IBV_WC_\w+", re.search(r"enum ibv_wc_status \{[^}]*", header)[0])
    assert names[12] == "IBV_WC_RETRY_EXC_ERR"
    host.up()
    known = {*host.counters(), "none"}
    for number, name in enumerate(names):
        text = host.uroce("explain", name).stdout
        assert text.startswith(f"{name} (completion status {number})\n  Meaning: ")
        assert ("Cause and cure: " in text) == (number > 0)
        assert set(re.search("Counters: (.*)", text)[1].split(", ")) <= known
        assert host.uroce("explain", number).stdout == text


def test_explain_takes_a_status_as_people_type_it(host):
    text = host.uroce("explain", 12).stdout
    for typed in ("retry_exc_err", "ibv_wc_retry_exc_err", "IB_WC_RETRY_EXC_ERR", "0xC", " 12\r\n"):
        assert host.uroce("explain", typed).stdout == text
    both = host.uroce("explain", "BAD_RESP_ERR").stdout
    assert both.startswith("bad_resp_err (requester") and "completion status 7" in both


def marked(text):
    """The counters that `stat` or `--stats` marks as trouble, and what follows each mark."""
    return dict(re.findall(r"(?m)^ +(\w+) +[\d,]+ +! ?(.*)$", text))


def test_flushes_are_no_trouble_but_a_failure_among_them_is(host):
    a, b = connected(host)
    b.receive(count=3)
    for qp in (a, b):
        qp.ask("move", state=State.ERR)
    a.perform(Op.SEND, expect=Status.WR_FLUSH_ERR, count=2)
    for options in ([], ["--qp", a.qpn], ["--pid", a.puppet.pid]):
        text = host.uroce("stat", *options).stdout
        assert has_row(text, "req_cqe_error", 2) and "!" not in text
    assert host.uroce("explain").stdout == "uroce0: no sign of trouble\n"
    a, b = connect(a.puppet, b.puppet)
    b.receive(length=1)
    a.perform(Op.SEND, expect=Status.REM_INV_REQ_ERR)
    assert {"req_cqe_error", "resp_cqe_error"} <= marked(host.uroce("stat").stdout).keys()


@pytest.mark.parametrize("name", ["rnr_nak_retry_err", "retry_rnr_exceeded_err", "out_of_buffer",
                                  "send_rnr_err", "IBV_WC_RNR_RETRY_EXC_ERR"])
def test_explain_names_the_rnr_timer(host, name):
    text = host.uroce("explain", name).stdout
    assert all(words in text for words in ("655 ms", "min_rnr_timer", "ibv_modify_qp"))


@pytest.mark.parametrize("rule, status", [
    ("drop", Status.RETRY_EXC_ERR), ("corrupt", Status.RETRY_EXC_ERR),
    ("drop,count=1", Status.SUCCESS), ("duplicate,opcode=send", Status.SUCCESS),
    ("reorder,count=1", Status.SUCCESS), ("ecn,opcode=send", Status.SUCCESS),
    ("rnr", Status.RNR_RETRY_EXC_ERR), ("nak=sequence", Status.RETRY_EXC_ERR),
    ("nak=invalid", Status.REM_INV_REQ_ERR), ("nak=access", Status.REM_ACCESS_ERR),
    ("nak=operation", Status.REM_OP_ERR), ("bad-response", Status.BAD_RESP_ERR),
    ("memory,direction=tx", Status.LOC_PROT_ERR), ("memory,direction=rx", Status.REM_OP_ERR),
    ("qp-fatal,direction=rx", Status.REM_OP_ERR), ("cq-load,direction=rx", Status.REM_OP_ERR),
])
def test_what_a_rule_did_is_blamed_on_the_rule(host, rule, status):
    timeout = 12 if rule in ("drop", "corrupt") else 20
    a, b = connect(*start_puppets((host, host)), timeout=timeout, retry_cnt=2, rnr_retry=1)
    b.receive()
    host.uroce("fault", "add", rule)
    a.perform(Op.SEND, 3000, status)
    for moment in ("active", "cleared"):
        trouble = marked(host.uroce("stat").stdout)
        assert set(trouble.values()) == {f"rule {rule}"}, (moment, trouble)
        text = host.uroce("explain").stdout
        cures = re.findall(r"(?m)^      (.*)", text.split("\n  counters\n")[1])
        assert all(cure.startswith(f"The rule {rule} causes this") for cure in cures), text
        assert ("655 ms" in text) == (rule == "rnr")
        assert moment == "cleared" or "Check that it is alive" not in text
        host.uroce("fault", "clear")


def test_a_rule_is_not_blamed_for_what_it_cannot_do(host):
    a, b = connected(host, "--fault", "duplicate,opcode=write,count=1")
    a.perform(Op.WRITE)
    write_past_the_end(a, b)
    assert marked(host.uroce("stat").stdout)["res_rx_range_err"] == ""
    assert "register a larger region" in host.uroce("explain").stdout


def test_run_stats_names_the_rules_that_fired_meanwhile(host):
    rule = "drop,opcode=write,after=3,count=2"
    host.up("--fault", rule)
    host.options.append("--stats")
    stream = Transfer((host, host), "stream", "--bytes", "1M")
    stream.finish()
    report = stream.client.stderr
    assert has_row(report, rule, 2) and set(marked(report).values()) == {f"rule {rule}"}
    assert rule not in host.run("true").stderr


def test_explain_names_the_qp_its_process_its_peer_and_the_cure(host):
    a, b = connected(host)
    a.perform(Op.WRITE)
    assert host.uroce("explain").stdout == "uroce0: no sign of trouble\n"
    write_past_the_end(a, b)
    b.puppet.exit()
    text = host.uroce("explain").stdout
    assert re.search(rf"QP {b.qpn:#x} of pid {b.puppet.pid} \(puppet\) failed .* against "
                     rf"QP {a.qpn:#x} at 127\.0\.0\.1: .*WRITE.* 8 bytes past the end", text), text
    assert "res_rx_range_err is 1" in text and "register a larger region" in text
    assert "Now on uroce0: 1" in host.uroce("explain", "res_rx_range_err").stdout
    assert has_row(host.uroce("stat").stdout, "res_rx_range_err", 1, "!")


def test_explain_reports_refusals_faults_and_a_dead_port(host):
    a, _ = connected(host, "--limit", "ah=1", "--fault", "duplicate,opcode=write,count=1")
    a.perform(Op.WRITE)
    Puppet(host).hoard("ah", 3)
    host.uroce("link", "uroce0", "down")
    text = host.uroce("explain").stdout
    for finding in ("lack of ah: 2", "--limit ah", "duplicate,opcode=write,count=1",
                    "uroce fault clear", "uroce link uroce0 up"):
        assert finding in text


def test_the_counter_reference_is_current(host):
    generated = host.uroce("explain", "--markdown").stdout
    assert (REPOSITORY / "docs/counters.md").read_text() == generated, \
        "run: uroce explain --markdown > docs/counters.md"
    host.up()
    standard = host.run("ls", "/sys/class/infiniband/uroce0/ports/1/counters").stdout.split()
    assert [name for name in [*host.counters(), *standard] if f"`{name}`" not in generated] == []
