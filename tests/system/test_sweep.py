"""`uroce sweep`."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from testbed import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
# rping's threads race as it ends, so its status says little.
RPING = """rping -s -a 127.0.0.1 -C 1 &
uroce wait listening=7174 && {} rping -c -a 127.0.0.1 -C 1
kill $!; true"""


def sweep(host, *arguments, status):
    program = host.spawn(*host.testbed.sanitizer, "uroce", "sweep", "--json", *arguments)
    return json.loads(program.finish(status, timeout=300).stdout)


def functions(cause):
    return [frame["function"] for frame in cause["stacks"][0]["stack"]]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.plain
def test_it_finds_a_planted_crash_hang_and_leak_under_a_script_that_hides_them(host):
    report = sweep(host, "--faults=calls", "--check=leaks", "--timeout=3s", "--jobs=2", "--",
                   "sh", "-c", "error_paths crash hang leak; true", status=123)
    crash, hang, leak = report["causes"]
    rules = [[report["runs"][run]["rule"] for run in cause["runs"]] for cause in report["causes"]]
    assert (crash["outcome"], crash["command"]) == ("crashed", "error_paths")
    assert crash["what"] == "SIGSEGV" and functions(crash) == ["register_buffer", "main"]
    assert [rule.split(",")[0] for rule in rules[0]] == ["call=ibv_reg_mr"]
    assert hang["outcome"] == "hung" and "await_completion" in functions(hang)
    assert [re.sub(",site=\\w+", "", rule) for rule in rules[1]] == [
        f"call=ibv_post_send,errno=ENOMEM,{after}count=1" for after in ("", "after=1,")]
    assert leak["what"] == "leaks" and "create_queues" in functions(leak)
    assert [rule.split(",")[0] for rule in rules[2]] == ["call=ibv_create_qp"]
    assert "Segmentation fault" in host.spawn("sh", "-c", crash["repeat"]).finish().stderr
    assert "[leaks]" in host.spawn("sh", "-c", leak["repeat"]).finish(123).stderr


def test_the_text_has_the_stack_the_fault_and_the_command(host):
    done = host.uroce("sweep", "--faults", " Calls ", "error_paths", "crash", "it's", status=123)
    assert re.search(r"1\. `error_paths crash it's` crashed with SIG\w+, in 1 run\n"
                     r"  crashed at:\n(.*\n)*"
                     r"    register_buffer \(.*main.c:\d+\)\n", done.stdout)
    assert "  fault: ibv_reg_mr fails with ENOMEM in `error_paths crash it's`, at" in done.stdout
    assert re.search(r"uroce run --fault call=ibv_reg_mr\S+ -- error_paths crash 'it'\\''s'\n",
                     done.stdout)
    assert "  ibv_destroy_qp (1), ibv_destroy_cq (1), ibv_dereg_mr (1), " in done.stdout
    assert re.search(r"\n\d+ failure points: 1 crashed, \d+ failed cleanly, 5 survived",
                     done.stdout)


def test_messages_fail_at_the_first_a_middle_and_the_last_on_each_host(host):
    script = "uroce run --host a error_paths & uroce run --host b error_paths && wait $!"
    report = sweep(host, "--hosts=a,b", "--faults=messages", "--jobs=2", "sh", "-c", script,
                   status=0)
    assert report["totals"]["failed"] == len(report["runs"]) == 2 * 8 * 3
    assert {re.search(r"on (\w) \w+ message (\d) of 3", run["fault"]).groups()
            for run in report["runs"]} == {(name, place) for name in "ab" for place in "123"}


def test_it_finds_nothing_in_the_example(host):
    subprocess.run(["cc", "-o", host.folder / "write", EXAMPLES / "write.c", "-libverbs"],
                   check=True)
    totals = sweep(host, "--check=all", "--jobs=2", "./write", status=0)["totals"]
    assert totals["failed"] > 20 and totals["not-run"] == 0
    assert totals["survived"] == 7  # the calls that release its objects


@pytest.mark.plain
def test_it_finds_the_hang_in_rping_and_the_command_repeats_it(host):
    program = host.spawn("uroce", "sweep", "--json", "--faults=messages", "--timeout=5s",
                         "--jobs=16", "sh", "-c", RPING.format(""))
    report = json.loads(program.finish(123, timeout=300).stdout)
    fatal = next(run for run in report["runs"] if run["rule"].startswith("qp-fatal,direction=tx"))
    assert fatal["outcome"] == "hung"
    repeats = [host.spawn("sh", "-c", fatal["repeat"], env={"UROCE_DIR": f"{host.folder}/{i}"})
               for i in range(10)]
    for repeat in repeats:
        repeat.wait_for("failed on the injected fault qp-fatal")
    with pytest.raises(TimeoutError):
        wait_until(lambda: any(repeat.status is not None for repeat in repeats), "an end", 1)


def test_connections_fail_at_each_step(host):
    report = sweep(host, "--faults=connections", "--jobs=17", "sh", "-c", RPING.format("timeout 4"),
                   status=None)
    reached = {run["rule"].removesuffix(",count=1") for run in report["runs"] if run["reached"]}
    steps = {"reject": "request reply", "disconnect": "request reply ready",
             "silence": "address route request reply ready",
             "remove": "address route request reply ready"}
    assert reached >= {f"connection={fault},step={step}" for fault in steps
                       for step in steps[fault].split()}


def test_waiting_for_a_server_that_has_failed_is_no_hang(host):
    script = "ibv_devices | grep -q uroce0 || uroce wait --timeout 1h listening=1"
    report = sweep(host, "sh", "-c", script, status=0)
    assert [run["outcome"] for run in report["runs"]] == ["failed"]


def test_it_says_why_it_waits_for_a_command_that_does_not_end(host):
    program = host.spawn(*host.testbed.sanitizer, "uroce", "sweep", "sleep", "600")
    program.wait_for("still in the run with no fault; sleep must end by itself")
    os.killpg(program.pid, signal.SIGINT)
    program.finish(-signal.SIGINT)


@pytest.mark.parametrize("expected, outcome", [("findings=0", "failed"),
                                               ("tx_bytes>0", "survived")])
def test_an_excused_leak_does_not_excuse_a_missed_expectation(host, expected, outcome):
    report = sweep(host, "--faults=calls", "--check=leaks", f"--expect={expected}", "error_paths",
                   status=None)
    assert [run["outcome"] for run in report["runs"]
            if run["rule"].startswith("call=ibv_dealloc_pd")] == [outcome]


def test_a_point_that_no_run_reaches_is_not_passed(host):
    report = sweep(host, "--faults=messages", "sh", "-c", "mkdir once && error_paths; true",
                   status=125)
    assert {run["outcome"] for run in report["runs"]} == {"not-reached"}


@pytest.mark.parametrize("script", [
    "uroce up --hosts a,b && uroce run --host b error_paths crash; uroce down",
    "uroce run --hosts a,b --fault ecn=1% -- uroce run --host b error_paths crash"])
def test_the_command_may_bring_its_own_device_options(host, script):
    report = sweep(host, "--faults=calls", "--jobs=2", "sh", "-c", script, status=123)
    assert report["totals"]["not-reached"] == 0
    crash, = report["causes"]
    again = host.spawn("sh", "-c", crash["repeat"]).finish(None)
    assert "an injected fault failed ibv_reg_mr" in again.stderr


def test_a_server_that_always_stays_is_no_hang_and_is_ended(host):
    bystander = host.spawn("sleep", "600")
    report = sweep(host, "--faults=messages", "--jobs=8", "sh", "-c",
                   "setsid sleep 600 & echo $! >>pids; error_paths", status=0)
    pids = (host.folder / "pids").read_text().split()
    assert len(pids) > len(report["runs"]) and not any(map(is_alive, pids))
    assert bystander.status is None


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_leaves_nothing_behind(host, ending):
    script = 'error_paths || { test -e once || exec mkdir once; ' \
             'echo $$ $UROCE_DIR >tmp; mv tmp run; exec sleep 600; }'
    program = host.spawn(*host.testbed.sanitizer, "uroce", "sweep", "--timeout=10min", "sh", "-c",
                         script)
    program.wait_until((host.folder / "run").exists, "the second run")
    pid, directory = (host.folder / "run").read_text().split()
    os.killpg(program.pid, ending)
    program.finish(-ending)
    wait_until(lambda: not is_alive(pid) and not Path(directory).exists(), "the clean-up")
    if ending == signal.SIGINT:
        assert re.search(r"\n\d+ failure points: 1 survived, \d+ not run\n", program.stdout)


@pytest.mark.parametrize("arguments, status, message", [
    (["sh", "-c", "echo broken; false"], 125, "sh fails with no fault"),
    (["sh", "-c", "sh -c 'kill -ABRT $$'; error_paths"], 125, "sh crashes with no fault"),
    (["--timeout", " 0.1\r", "sleep", "600"], 125, "does not end within --timeout"),
    (["no-such-program"], 125, "command not found"),
    (["true"], 125, "has no failure point"),
    (["--jobs=2", "sh", "-c", "error_paths && mkdir lock"], 125, "beside copies of itself"),
    (["--faults=packets", "true"], 2, "'packets' is no kind"),
    (["--timeout=soon", "true"], 2, "'soon' is no time"),
    (["--jobs", "0", "true"], 2, "'0' is no number"),
    (["--trace", "true"], 2, "--trace is for one run"),
    (["--bogus", "--", "true"], 2, "unknown option --bogus"),
    (["--json"], 2, "no command"),
])
def test_refusals(host, arguments, status, message):
    done = host.uroce("sweep", *arguments, status=status)
    assert message in done.stderr and not done.stdout
