"""Small WRITEs on one host: copied straight into the peer, or through the ring if forbidden."""
import re
import shutil
import subprocess

import pytest

from exchanges import PERFTEST_PORT
from scenarios import play
from testbed import BUILD, REPOSITORY

ITERATIONS = 200
WRITE_LAT = f"ib_write_lat -F -s 8 -n {ITERATIONS}".split()
RESULT_OF_COPY = r"process_vm_writev.*\) += (-1 \w+|\d+)"

# The guest's kernel has Yama. Each ptrace scope gets a ping-pong between two unrelated processes.
UNDER_YAMA = f"""
run="setpriv --reuid=65534 --regid=65534 --clear-groups bin/uroce run --"
for scope in 0 1; do
    echo $scope >/proc/sys/kernel/yama/ptrace_scope
    $run {" ".join(WRITE_LAT)} >&2 &
    until ss -Hltn | grep -q :{PERFTEST_PORT}; do sleep 0.2; done
    $run strace -f --seccomp-bpf -e trace=process_vm_writev {" ".join(WRITE_LAT)} 127.0.0.1 2>&1
    wait $!
    echo finished
done
"""

# Runs a command under a seccomp filter that answers process_vm_writev with EPERM.
FORBID_COPIES = """
import ctypes, errno, os, platform, struct, sys
number = {"x86_64": 311, "aarch64": 271}[platform.machine()]
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number),
         (6, 0, 0, 0x50000 | errno.EPERM), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0  # PR_SET_NO_NEW_PRIVS
assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0  # PR_SET_SECCOMP
os.execvp(sys.argv[1], sys.argv[1:])
"""


def copies_of_a_client(host, *wrapper):
    """Run a ping-pong of WRITEs to its end. Returns what the client's copies returned."""
    host.up()
    server = host.start(*WRITE_LAT)
    host.wait_for_tcp_listener(server, PERFTEST_PORT)
    client = host.run(*wrapper, "strace", "-f", "-e", "trace=process_vm_writev", *WRITE_LAT,
                      host.address)
    server.finish()
    counters = host.counters()
    assert counters["tx_bytes"] == counters["rx_bytes"]
    assert counters["rx_write_requests"] == 2 * ITERATIONS
    return re.findall(RESULT_OF_COPY, client.stderr)


@pytest.mark.alone
def test_a_small_write_is_copied_directly(host):
    assert set(copies_of_a_client(host)) == {"8"}


def test_the_ring_takes_over_after_one_refusal(host):
    assert copies_of_a_client(host, "/usr/bin/python3", "-c", FORBID_COPIES) == ["-1 EPERM"]


def test_nothing_is_copied_directly_without_shortcuts(host):
    host.env["UROCE_SHORTCUTS"] = "off"
    assert copies_of_a_client(host) == []


@pytest.mark.parametrize("moment", ["before_copy", "after_copy"])
def test_port_that_flaps_during_a_copy_leaves_data_and_psns_right(host, moment):
    play(host, "port_flap", moment=moment)


@pytest.mark.guest
def test_the_ring_takes_over_under_yama(tmp_path):
    for part in ("bin", "lib"):
        shutil.copytree(BUILD / part, tmp_path / part)
    subprocess.run(["chmod", "-R", "a+rX", tmp_path], check=True)
    guest = subprocess.run([REPOSITORY / "tools/rxe-vm", "-n", "sh", "-ec", UNDER_YAMA],
                           cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert guest.returncode == 0, guest.stdout + guest.stderr
    allowed, forbidden, _ = guest.stdout.split("finished")
    assert set(re.findall(RESULT_OF_COPY, allowed)) == {"8"}
    assert re.findall(RESULT_OF_COPY, forbidden) == ["-1 EPERM"]
