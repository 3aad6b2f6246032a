"""Verbs work however libibverbs is linked, and whoever else stands between it and the program."""
import subprocess

import pytest

from testbed import BUILD

STATIC_CASES = subprocess.run([BUILD / "programs" / "verbs_static", "--list"], capture_output=True,
                              text=True, check=True, timeout=20).stdout.split()
PLAIN_CASES = [
    "inline_data_needs_no_key", "send_list_stops_at_a_full_queue", "cq_resize_keeps_its_entries",
    "channel_gives_one_event_for_each_request", "srq_takes_receives_before_any_cq_exists",
    "reply_address_comes_from_the_completion", "local_invalidate_frees_a_window",
    "reads_beyond_the_depth_wait_their_turn", "wrong_rkey_is_denied"]


@pytest.fixture(scope="module")
def device(session_testbed):
    host = session_testbed.host()
    host.up()
    yield host
    session_testbed.close_hosts()


def run_preloaded(host, library, place, *command, env):
    path = host.testbed.folder / "programs" / f"lib{library}.so"
    order = f"{path}:$LD_PRELOAD" if place == "before" else f"$LD_PRELOAD:{path}"
    return host.run("sh", "-c", f'LD_PRELOAD={order} exec "$@"', "sh", *command, env=env)


def test_static_program_loads_no_rdma_library():
    needed = subprocess.run(["ldd", BUILD / "programs" / "verbs_static"], capture_output=True,
                            text=True, check=True).stdout
    assert "libc" in needed and "ibverbs" not in needed and "rxe" not in needed


@pytest.mark.parametrize("case", STATIC_CASES)
def test_statically_linked(device, case):
    assert device.run("verbs_static", case).stdout == "passed\n"


@pytest.mark.parametrize("moment", ["open", "cq"])
def test_program_wraps_the_pointers(device, moment):
    assert device.run("wrapped", "self", env={"WRAP_AFTER": moment}).stdout == "passed\n"


@pytest.mark.plain
@pytest.mark.parametrize("moment", ["open", "cq"])
@pytest.mark.parametrize("place", ["before", "after"])
def test_preloaded_tool_wraps_the_pointers(device, place, moment):
    program = run_preloaded(device, "tracing_tool", place, "wrapped", "tool",
                            env={"WRAP_AFTER": moment})
    assert program.stdout == "passed\n"


@pytest.mark.plain
@pytest.mark.parametrize("case", PLAIN_CASES)
@pytest.mark.parametrize("shim", ["bypass", "copy"])
def test_plain_verbs_work_without_the_providers_table(device, shim, case):
    program = run_preloaded(device, "table_shim", "before", "verbs_cases", case, env={"SHIM": shim})
    assert program.stdout == "passed\n" and "shim: passed on" in program.stderr
