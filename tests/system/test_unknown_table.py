"""An rdma-core whose private table cannot be learned gets one line and working verbs."""
import pytest

from test_linking import PLAIN_CASES, run_preloaded

CASES = [*PLAIN_CASES, "extended_cq_gives_every_field",
         "classic_and_extended_posts_share_one_queue"]


@pytest.fixture(scope="module")
def device(session_testbed):
    host = session_testbed.host()
    host.up()
    yield host
    session_testbed.close_hosts()


def lines_about_the_table(program):
    assert program.stdout == "passed\n"
    return [line for line in program.stderr.splitlines() if "table of verbs" in line]


def check_one_line(program):
    [line] = lines_about_the_table(program)
    assert line.startswith("uroce: cannot learn") and "a newer uroce" in line


@pytest.mark.plain
@pytest.mark.parametrize("case", CASES)
def test_table_in_an_unknown_order(device, case):
    program = run_preloaded(device, "order_shim", "after", "verbs_cases", case, env={})
    assert "shim: reversed" in program.stderr
    check_one_line(program)


@pytest.mark.plain
@pytest.mark.parametrize("case", CASES)
def test_table_that_is_never_shown(device, case):
    check_one_line(run_preloaded(device, "table_shim", "before", "verbs_cases", case,
                                 env={"SHIM": "bypass"}))


@pytest.mark.plain
@pytest.mark.parametrize("shim, place", [("order_shim", "after"), ("table_shim", "before")])
def test_many_contexts_get_one_line_and_no_other(device, shim, place):
    program = run_preloaded(device, shim, place, "wrapped", "self",
                            env={"SHIM": "bypass", "WRAP_AFTER": "cq"})
    check_one_line(program)
    assert len([line for line in program.stderr.splitlines() if not line.startswith("shim:")]) == 1


@pytest.mark.parametrize("program", ["verbs_static", "verbs_cases"])
@pytest.mark.parametrize("case", ["inline_data_needs_no_key",
                                  "srq_takes_receives_before_any_cq_exists"])
def test_static_and_stock_libraries_get_no_line(device, program, case):
    done = device.run(program, case)
    assert (done.stdout, done.stderr) == ("passed\n", "")
