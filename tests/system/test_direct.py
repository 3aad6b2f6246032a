"""Small WRITEs on one host: copied straight into the peer, or through the ring if forbidden."""
import re

from exchanges import PERFTEST_PORT

ITERATIONS = 200
WRITE_LAT = f"ib_write_lat -F -s 8 -n {ITERATIONS}".split()

# Runs a command under a seccomp filter that answers process_vm_writev with EPERM, as Yama does.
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
    return re.findall(r"process_vm_writev.*\) += (-1 \w+|\d+)", client.stderr)


def test_a_small_write_is_copied_directly(host):
    assert set(copies_of_a_client(host)) == {"8"}


def test_the_ring_takes_over_after_one_refusal(host):
    assert copies_of_a_client(host, "/usr/bin/python3", "-c", FORBID_COPIES) == ["-1 EPERM"]
