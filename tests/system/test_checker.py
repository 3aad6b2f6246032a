"""`uroce run --check` catches each buggy program at its line, and leaves its twin alone."""
import re
import shutil

import pytest

from misuses import blamed_lines, checks_found, findings, start_checked, start_misuse
from testbed import REPOSITORY

CASES = {
    "one_byte": "send-buffer-changed", "unsignalled": "send-buffer-changed",
    "reply": "send-buffer-changed", "old_message": "send-buffer-changed",
    "no_poll": "send-buffer-changed", "unmapped": "send-buffer-changed",
    "dereg": "region-in-use", "dereg_stuck": "region-in-use", "dereg_receive": "region-in-use",
    "ah": "ah-in-use",
    "stale": "stale-region", "target": "stale-region", "freed": "stale-region",
    "never_signal": "send-queue-full", "never_poll": "send-queue-full",
    "cq_sends": "cq-too-small", "cq_receives": "cq-too-small", "cq_shared": "cq-too-small",
    "cq_first": "cq-too-small",
    "read": "missing-fence", "atomic": "missing-fence", "inline": "missing-fence",
    "sleep": "lost-wakeup",
    "leak": "leaks", "leak_at_exit": "leaks",
    "inline_bytes": "portability",
}
HANGS = {"sleep_in_poll": "lost-wakeup", "unacked_cq": "unacked-events",
         "unacked_qp": "unacked-events", "unacked_id": "unacked-events"}
MISMATCHES = {"mtu_read": "MTU", "mtu_write": "MTU", "psn": "rq_psn", "depth": "max_dest_rd_atomic"}


def assert_blames(program, case, check):
    assert checks_found(program) == [check], str(program)
    assert blamed_lines(case)
    for line in blamed_lines(case):
        assert line in program.stderr, str(program)
    assert "Cure: " in program.stderr


def assert_clean(*programs):
    for program in programs:
        assert "uroce: finding" not in program.finish().stderr


# ASan's free() keeps the mapping, and reports that bug itself.
@pytest.mark.parametrize("case", [pytest.param(case, marks=pytest.mark.plain) if case == "freed"
                                  else case for case in CASES])
def test_a_bug_is_found_at_its_line_and_its_twin_is_clean(pair, case):
    check = "--check=all" if CASES[case] in ("leaks", "portability") else "--check"
    if CASES[case] == "leaks":
        check += ",-portability"
    client, server = start_misuse(pair, case, "buggy", check=check)
    assert "done" in client.finish(123).stdout
    assert_blames(client, case, CASES[case])
    assert_clean(server)
    assert_clean(*start_misuse(pair, case, "fixed", check=check))


@pytest.mark.parametrize("case", ["one_byte", "dereg", "ah", "never_poll", "read"])
def test_the_extended_verbs_are_checked_too(host, case):
    client, server = start_misuse((host, host), case, "buggy", "extended")
    assert_blames(client.finish(123), case, CASES[case])
    assert_clean(server, *start_misuse((host, host), case, "fixed", "extended"))


@pytest.mark.parametrize("case", HANGS)
def test_a_program_that_hangs_is_found_out(pair, case):
    for host in set(pair):
        host.up("--adapter", "rxe")  # on which arming does not announce a backlog
    client, server = start_misuse(pair, case, "buggy")
    assert_blames(client.wait_for("Cure: "), case, HANGS[case])
    diagnosis = pair[1].uroce("explain").stdout
    assert client.status is None
    assert f"[{HANGS[case]}]" in diagnosis and blamed_lines(case)[0] in diagnosis
    assert "no sign of trouble" not in diagnosis
    client.kill()
    server.kill()
    assert_clean(*start_misuse(pair, case, "fixed"))


@pytest.mark.parametrize("case", MISMATCHES)
def test_a_pair_that_disagrees(pair, case):
    ends = [end.finish(None) for end in start_misuse(pair, case, "buggy")]
    blamed = [end for end in ends if end.status]
    assert blamed, "\n".join(map(str, ends))
    for end in blamed:
        assert end.status == 123, str(end)
        assert_blames(end, "connect", "pair-mismatch")
        assert re.search(rf"disagree\..*{MISMATCHES[case]}", end.stderr)
    assert_clean(*start_misuse(pair, case, "fixed"))


@pytest.mark.parametrize("case", ["by_adapter", "again", "arm_twice", "hand_over", "threads"])
def test_what_only_looks_wrong_is_no_finding(pair, case):
    assert_clean(*start_misuse(pair, case, "fixed"))


def test_a_queue_that_can_never_drain_is_found_when_the_post_fails(host):
    host.up("--adapter", "mlx5")
    client, _ = start_misuse((host, host), "never_signal", "buggy")
    assert_blames(client.finish(1), "never_signal", "send-queue-full")
    assert "was refused" in client.stderr and "None of them is signalled" in client.stderr


def test_a_program_for_mlx5_may_rely_on_its_event_for_a_backlog(host):
    host.up("--adapter", "mlx5")
    assert_clean(*start_misuse((host, host), "sleep", "buggy"))


def test_repeats_are_counted_and_the_json_has_the_stacks(host):
    host.up()
    client, _ = start_misuse((host, host), "one_byte", "buggy")
    assert "uroce: 1 finding: send-buffer-changed (3 times)\n" in client.finish(123).stderr
    (finding,) = findings(host)
    assert (finding["check"], finding["count"], finding["command"], finding["device"]) == (
        "send-buffer-changed", 3, "misuse", "uroce0")
    posted = finding["calls"][0]
    assert posted["what"] == "posted"
    functions = [frame["function"] for frame in posted["stack"]]
    assert functions[0] == "ibv_post_send" and functions[-2:] == ["change_one_byte", "main"]


@pytest.mark.parametrize("check, status", [
    ("--check=missing-fence", 0), ("--check=-send-buffer-changed", 0), ("--stats", 0),
    ("--check=leaks", 123), ("--check= Send_Buffer_Changed , leaks\r", 123)])
def test_the_list_chooses_the_checks(host, check, status):
    start_misuse((host, host), "one_byte", "buggy", check=check)[0].finish(status)


def test_leaks_and_portability_are_off_unless_named(host):
    for case in ("leak", "inline_bytes"):
        assert_clean(*start_misuse((host, host), case, "buggy"))


def test_an_unknown_check_is_refused_with_the_choices(host):
    refusal = host.uroce("run", "--check=leeks", "--", "true", status=125).stderr
    assert "'leeks'" in refusal and "leaks" in refusal
    assert "--check=all" in host.uroce("run", "--check", "all", "true", status=127).stderr


def test_a_childs_finding_counts_and_a_failure_keeps_its_status(host):
    script = ("misuse one_byte buggy classic server 127.0.0.1 | "
              "{ read listening; misuse one_byte buggy classic client 127.0.0.1; cat; }; exit $0")
    host.up()
    for own, status in ((0, 123), (3, 3)):
        program = start_checked(host, "sh", "-c", script, own).finish(status)
        assert checks_found(program) == ["send-buffer-changed"]
    start_checked(host, "true").finish(0)  # those were other runs' findings


def test_a_stripped_program_is_shown_by_file_and_address(host):
    stripped = host.folder / "odd \x1b[31m+name"
    shutil.copy(host.testbed.folder / "programs/misuse", stripped)
    host.admin("strip", stripped)
    arguments = ["one_byte", "buggy", "classic"]
    host.start("misuse", *arguments, "server", host.address).wait_for("listening")
    client = start_checked(host, stripped, *arguments, "client", host.address).finish(123)
    assert re.search(r"posted at:\n +\(odd \?\[31m\+name\+0x[0-9a-f]+\)", client.stderr)
    assert "\x1b" not in client.stderr


def test_explain_and_the_manual_describe_every_check(host):
    refusal = host.uroce("run", "--check=x", "--", "true", status=125).stderr
    names = re.findall(r"[a-z-]+", refusal.split("default, ")[1].replace(" or ", ","))
    assert set(names) == {*CASES.values(), *HANGS.values(), "pair-mismatch"}
    manual = (REPOSITORY / "docs/checker.md").read_text()
    for name in names:
        assert "Cure: " in host.uroce("explain", name.upper()).stdout
        assert f"| `{name}` |" in manual


@pytest.mark.parametrize("compiler", ["gcc", "gcc -flto", "clang"])
def test_the_example_has_a_bug_and_a_cure(host, compiler):
    program = host.folder / "reuse"
    source = REPOSITORY / "examples/reuse.c"
    host.admin(*compiler.split(), "-g", "-O2", "-Wall", "-Werror", "-o", program, source,
               "-libverbs")
    messages = "message 0\nmessage 1\nmessage 2\n"
    assert host.run(program).stdout == messages
    checked = start_checked(host, program).finish(123)
    assert checks_found(checked) == ["send-buffer-changed"]
    line = source.read_text().split("ibv_post_send")[0].count("\n") + 1
    assert re.search(rf"send_message \(.*reuse\.c:{line}\)\n +main ", checked.stderr)
    assert start_checked(host, program, "fixed").finish().stdout == messages
