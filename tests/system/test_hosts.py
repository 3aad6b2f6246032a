"""Programs that are instrumented, traced, stopped, or closed to a preloaded library."""
import shutil
import signal
import subprocess
import time

import pytest

from lifetimes import assert_one_line, process_state
from puppets import Op, Status, connect, start_puppets
from testbed import REPOSITORY, wait_until
from transfers import Transfer

PROGRAMS = REPOSITORY / "tests" / "programs"
TOOLS = {
    # libibverbs' own device list counts as possibly lost.
    "valgrind": "valgrind -q --error-exitcode=9 --leak-check=full --show-leak-kinds=definite "
                "--errors-for-leak-kinds=definite",
    "gdb": "gdb -q -nx -batch -return-child-result -ex run --args",
    "strace": "strace -f -o /dev/null",
}
# A QP with these gives up after about 50 ms.
IMPATIENT = {"timeout": 12, "retry_cnt": 2}


def compile_c(compiler, output, *arguments):
    subprocess.run([compiler, "-D_GNU_SOURCE", "-o", output, *arguments], check=True, timeout=120)
    output.chmod(0o755)


def new_folder(bed, name):
    folder = bed.folder / name
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    return folder


def transfer_quietly(hosts, folder):
    """Run the `transfer` that is in the folder at both ends. Neither may have a report."""
    traffic = Transfer(hosts, "stream", "--bytes", "4M",
                       env={"PATH": f"{folder}:{hosts[0].env['PATH']}"})
    traffic.finish(timeout=60)
    for end in (traffic.server, traffic.client):
        assert end.stderr == "" and "received signal" not in end.stdout, str(end)


@pytest.fixture(scope="module", params=["gcc-address", "gcc-thread", "clang-address",
                                        "clang-thread"])
def sanitized(request, session_testbed):
    compiler, sanitizer = request.param.split("-")
    folder = new_folder(session_testbed, request.param)
    cases = [PROGRAMS / f"verbs_cases/{name}.c"
             for name in ("main", "rig", "events", "children", "lost_memory")]
    for name, sources in [("transfer", PROGRAMS.glob("transfer/*.c")), ("cases", cases)]:
        compile_c(compiler, folder / name, f"-fsanitize={sanitizer}", "-g1", f"-I{PROGRAMS}",
                  *sources, *PROGRAMS.glob("common/*.c"), "-libverbs")
    return folder


@pytest.mark.plain
def test_a_sanitized_program_has_no_report(sanitized, pair):
    transfer_quietly(pair, sanitized)


@pytest.mark.plain
@pytest.mark.parametrize("case", ["protected_memory_gives_error_completions",
                                  "segv_handler_installed_before_opening_works",
                                  "segv_handler_installed_after_opening_works"])
def test_a_sanitized_program_survives_lost_memory(sanitized, host, case):
    program = host.run(sanitized / "cases", case)
    assert program.stdout == "passed\n" and "Sanitizer" not in program.stderr


@pytest.mark.plain
@pytest.mark.parametrize("tool", TOOLS)
def test_a_watched_program_has_no_report(bed, pair, tool):
    script = new_folder(bed, tool) / "transfer"
    script.write_text(f'#!/bin/sh\nexec {TOOLS[tool]} {bed.folder}/programs/transfer "$@"\n')
    script.chmod(0o755)
    transfer_quietly(pair, script.parent)


def test_a_static_program_gets_a_warning(host):
    source = host.folder / "static.c"
    source.write_text("int main(void) { return 3; }\n")
    compile_c("gcc", host.folder / "static", "-static", source)
    assert_one_line(host.run("./static", status=3), "statically linked", "cannot see the device")


def test_a_setuid_program_gets_a_warning(host):
    # Only the system has files of another owner in a user namespace.
    program = host.run("mount", "--version")
    assert_one_line(program, shutil.which("mount"), "setuid", "cannot see the device")


@pytest.mark.plain
def test_an_existing_preload_is_kept(host):
    source, library = host.folder / "theirs.c", host.folder / "theirs.so"
    source.write_text("long gethostid(void) { return 0x1234abcd; }\n")
    compile_c("gcc", library, "-shared", "-fPIC", source)
    program = host.spawn("env", f"LD_PRELOAD={library}", "uroce", "run", "uroce", "run", "sh", "-c",
                         "hostid; ibv_devinfo -l; echo $LD_PRELOAD").finish()
    assert "1234abcd" in program.stdout and "uroce0" in program.stdout
    assert program.stdout.count("liburoce-preload.so") == 1


def send_to_stopped_peer(hosts, count, **options):
    sender, receiver = connect(*start_puppets(hosts), **options)
    receiver.receive(count=count)
    receiver.puppet.program.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(receiver.puppet.pid) == "T", "the stop")
    sender.post(Op.SEND_IMM, 20000, count=count)
    return sender, receiver


def assert_resumes_after(seconds, sender, receiver, count):
    time.sleep(seconds)
    receiver.puppet.program.signal(signal.SIGCONT)
    assert sender.sent(count) == [Status.SUCCESS] * count
    assert receiver.arrivals(count) == list(range(count))


def test_a_briefly_stopped_peer_loses_nothing(pair):
    # The stop outlasts one ACK timeout of 0.5 s, but not eight.
    sender, receiver = send_to_stopped_peer(pair, 10, timeout=17, retry_cnt=7)
    assert_resumes_after(0.7, sender, receiver, 10)


def test_a_long_stop_exhausts_the_retries(pair):
    sender, _ = send_to_stopped_peer(pair, 2, **IMPATIENT)
    assert sender.sent(2) == [Status.RETRY_EXC_ERR, Status.WR_FLUSH_ERR]


def test_a_stopped_peer_can_be_waited_for(host):
    host.env["UROCE_WAIT_FOR_STOPPED"] = "1"
    assert_resumes_after(1, *send_to_stopped_peer((host, host), 10, **IMPATIENT), 10)


def test_the_wait_ends_when_the_stopped_peer_dies(host):
    host.env["UROCE_WAIT_FOR_STOPPED"] = "1"
    sender, receiver = send_to_stopped_peer((host, host), 1, **IMPATIENT)
    time.sleep(0.3)
    receiver.puppet.program.kill()
    assert sender.sent() == [Status.RETRY_EXC_ERR]
