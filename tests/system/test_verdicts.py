"""Conditions, in `uroce wait` and `run --expect`, and the JSON of a run."""
import json
import os
import signal

import pytest

from puppets import Op, Puppet, Status, connect, start_puppets

PINGS = ("rping -s -a 127.0.0.1 -C 10 -S 1000 & uroce wait listening=7174; "
         "rping -c -a 127.0.0.1 -C 10 -S 1000; wait")


def start(host, *arguments):
    return host.spawn(*host.testbed.sanitizer, "uroce", *arguments)


def expecting(*conditions):
    return [word for condition in conditions for word in ("--expect", condition)]


def test_wait_outlasts_the_start_of_the_devices_and_of_a_listener(host):
    waiting = start(host, "wait", "listening=7174", "listening = CM:7174")
    missed = host.uroce("wait", "--timeout", "50ms", "listening=7174", status=1)
    assert "no devices are up" in missed.stderr and waiting.status is None
    host.start("rping", "-s", "-a", "127.0.0.1")
    assert waiting.finish().stderr == ""
    for other in ("listening=7175", "listening=tcp:7174"):
        assert "nothing listens" in host.uroce("wait", "--timeout=0", other, status=1).stderr
    host.run("rping", "-c", "-a", "127.0.0.1", "-C", 1)


def test_wait_sees_a_tcp_listener(host):
    host.start("ibv_rc_pingpong", "-g", 0)
    host.uroce("wait", "listening=18515")
    host.uroce("wait", "--timeout", 0, "listening=cm:18515", status=1)
    host.run("ibv_rc_pingpong", "-g", 0, "127.0.0.1")


def test_wait_follows_counters_gauges_failures_and_faults(host):
    a, _ = connect(*start_puppets((host, host)))
    conditions = ["tx_write_req>=2", "active_qps=2", "qp_failures>0", "faults_fired=1",
                  "port_xmit_packets>1", "findings=0"]
    waiting = start(host, "wait", *conditions)
    a.perform(Op.WRITE)
    missed = host.uroce("wait", "--timeout", "0.05", *conditions, status=1).stderr.splitlines()
    assert [line.rpartition(": ")[2] for line in missed] == \
        ["tx_write_req is 1", "qp_failures is 0", "faults_fired is 0"]
    assert waiting.status is None
    host.uroce("fault", "add", "nak=access")
    a.perform(Op.WRITE, expect=Status.REM_ACCESS_ERR)
    waiting.finish()
    host.uroce("fault", "clear")
    host.uroce("fault", "add", "drop")
    host.uroce("wait", "--timeout", 0, "faults_fired=1", "qp_failures=2")


@pytest.mark.parametrize("line, status, complaint", [
    ("wait", 2, "no condition"), ("wait tx_bytes", 2, "quote"),
    ("wait --timeout soon tx_bytes=0", 2, "'soon'"), ("wait tx_byts=0", 2, "tx_bytes"),
    ("run --expect nonsense=1 echo", 125, "'nonsense'"),
    ("run --expect listening=1 echo", 125, "uroce wait"),
    ("run --report /no/such/folder echo", 125, "/no/such/folder"),
    ("up --expect tx_bytes=0", 2, "--expect"), ("explain --json tx_bytes", 2, "--json"),
    ("run --seed x echo", 125, "'x'"),
])
def test_mistakes_are_named(host, line, status, complaint):
    refusal = host.uroce(*line.split(), status=status)
    assert complaint in refusal.stderr and refusal.stdout == ""


def test_a_missed_expectation_turns_only_success_into_123(host):
    options = expecting("tx_bytes>1M", "qp_failures=0")
    assert host.uroce("run", *options, "true", status=123).stderr == \
        "uroce: expected tx_bytes>1M, but tx_bytes is 0\n"
    host.uroce("run", *options, "sh", "-c", "exit 7", status=7)
    host.uroce("run", *options, "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)


def test_expectations_cover_children_and_nested_runs_but_no_bystander(host):
    a, _ = connect(*start_puppets((host, host)))
    options = expecting("tx_write_req=10", "qp_failures=0", "active_qps=0", "faults_fired=0")
    script = f"echo started; read _; uroce run --expect tx_read_req=10 -- sh -c '{PINGS}'"
    job = start(host, "run", *options, "--report", "run.json", "sh", "-c", script)
    job.wait_for("started")
    a.perform(Op.WRITE, rkey=1, expect=Status.REM_ACCESS_ERR)
    job.type()
    job.finish()
    assert json.loads((host.folder / "run.json").read_text())["qp_failures"] == []


def test_report_and_explain_have_one_form(host):
    host.up("--seed", "5", "--fault", "nak=access,opcode=write,after=2", "--fault", "drop,qp=99")
    command = ["sh", "-c", "ib_write_bw -n 5 & uroce wait listening=18515; "
               "ib_write_bw -n 5 127.0.0.1; wait; exit 0", "", 'quote" and \x1b']
    host.uroce("run", "--report", "run.json", *expecting("qp_failures=0", "faults_fired>0"),
               *command, status=123)
    report = json.loads((host.folder / "run.json").read_text())
    assert (report["command"], report["exit_status"], report["signal"], report["seed"]) == \
        (command, 123, None, 5)
    assert report["expectations"] == [{"condition": "qp_failures=0", "value": 2, "met": False},
                                      {"condition": "faults_fired>0", "value": 1, "met": True}]
    assert [(rule["id"], rule["fired"]) for rule in report["faults"]] == [(1, 1), (2, 0)]
    assert report["totals"] == {"qp_failures": 2, "findings": 0, "faults_fired": 1}
    assert [failure["command"] for failure in report["qp_failures"]] == ["ib_write_bw"] * 2
    assert report["counters"]["rx_write_requests"] == 2
    explained = json.loads(host.uroce("explain", "--json").stdout)
    assert list(explained) == list(report) and explained["command"] is None
    for key in ("qp_failures", "faults", "totals", "findings", "seed"):
        assert explained[key] == report[key]


def test_a_killed_command_is_reported(host):
    program = host.uroce("run", "--report", "-", "sh", "-c", "kill -KILL $$", status=-9)
    report = json.loads(program.stdout)
    assert (report["exit_status"], report["signal"]) == (None, 9)


def test_a_verdict_that_cannot_be_given_is_no_success(host):
    assert "No space" in host.uroce("run", "--report", "/dev/full", "true", status=125).stderr
    job = start(host, "run", "--expect", "qp_failures=0", "sh", "-c", "echo started; read _")
    job.wait_for("started")
    os.kill(host.status()["daemon_pid"], signal.SIGKILL)
    job.type()
    assert "cannot check" in job.finish(125).stderr
    removed = host.uroce("run", "--expect", "qp_failures=0", "uroce", "down", status=125)
    assert "`uroce down` removed the devices" in removed.stderr


def test_findings_are_counted_and_reported(host):
    host.up()
    command = ["misuse", "one_byte", "buggy", "classic"]
    server = host.start(*command, "server", host.address).wait_for("listening")
    job = host.uroce("run", "--check", "--expect", "findings>0", "--report", "run.json", *command,
                     "client", host.address, status=123)
    server.finish()
    report = json.loads((host.folder / "run.json").read_text())
    assert report["expectations"][0]["met"], str(job)
    assert len(report["findings"]) == report["totals"]["findings"] > 0
    host.uroce("wait", "--timeout", 0, "findings>0")
    host.uroce("run", "--expect", "findings=0", "true")


def test_conditions_and_reports_keep_to_their_host(host):
    host.uroce("up", "--hosts", "a,b,c", "--fault", "duplicate,host=a,opcode=send,count=1")
    server = start(host, "run", "--host", "b", *expecting("tx_write_req=3", "faults_fired=0"),
                   "rping", "-s", "-C", 3)
    host.uroce("wait", "--host", "b", "listening=7174")
    host.uroce("wait", "--host", "a", "--timeout", 0, "listening=7174", status=1)
    host.uroce("run", "--host", "a", "--report", "a.json", *expecting("tx_write_req=0"),
               "rping", "-c", "-a", "b", "-C", 3)
    server.finish()
    report = json.loads((host.folder / "a.json").read_text())
    assert (report["host"], [device["host"] for device in report["devices"]]) == ("a", ["a"])
    assert report["counters"]["rx_write_requests"] == 3 and report["totals"]["faults_fired"] == 1
    host.uroce("wait", "--timeout", 0, "--host", "c", "rx_bytes=0", "faults_fired=0")
    host.uroce("wait", "--timeout", 0, "tx_write_req=3", "rx_write_requests=3", "faults_fired=1")
    assert "nobody" in host.uroce("wait", "--host", "nobody", "rx_bytes=0", status=1).stderr


def test_a_failed_device_counts_its_qps(host):
    host.up()
    connect(Puppet(host), Puppet(host))
    host.uroce("fault", "add", "device-fatal")
    host.uroce("wait", "qp_failures=2")
