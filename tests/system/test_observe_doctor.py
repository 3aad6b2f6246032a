"""`uroce doctor`: each finding comes with a cure, and only what stops uroce is a failure."""
import re

HOLD_PORT = """
import socket, sys
held = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
held.bind(("127.0.0.1", 4791))
print("bound", flush=True)
sys.stdin.read()
"""


def findings(program):
    """Each subject's verdict, and its text with the cure."""
    rows = re.findall(r"(?m)^(ok|warn|FAIL) +([^:]+): (.*(?:\n +cure: .*)?)", program.stdout)
    assert all(verdict == "ok" or "cure: " in text for verdict, _, text in rows), str(program)
    return {subject: f"{verdict} {text}" for verdict, subject, text in rows}


def doctor(host, status=0, **env):
    return findings(host.spawn("uroce", "doctor", env=env).finish(status))


def test_a_sound_host_passes_and_starts_nothing(host):
    found = doctor(host)
    for subject in ("library", "provider", "tools", "state directory", "devices", "UDP port 4791"):
        assert found[subject].startswith("ok ")
    assert {"socket buffers", "ptrace scope"} <= found.keys()
    assert "no devices are up" in host.uroce("status", status=1).stderr


def test_a_taken_port_is_a_warning(host):
    host.spawn("/usr/bin/python3", "-c", HOLD_PORT).wait_for("bound")
    assert doctor(host)["UDP port 4791"].startswith("warn taken")


def test_the_port_of_our_own_devices_is_no_finding(wire):
    host, _ = wire
    host.up()
    assert doctor(host)["UDP port 4791"] == "ok held by the running devices"


def test_a_port_that_is_down_is_a_warning(host):
    host.up()
    host.uroce("link", "uroce0", "down")
    assert "uroce link uroce0 up" in doctor(host)["devices"]


def test_small_socket_buffers_are_a_warning(host):
    found = doctor(host, UROCE_SOCKET_BUFFER="64K")["socket buffers"]
    assert found.startswith("warn only 64 KiB") and "net.core.rmem_max" in found


def test_missing_tools_name_their_packages(host):
    program = host.spawn("env", f"PATH={host.testbed.path}", "uroce", "doctor").finish()
    assert re.match(r"(?s)warn .*ib_write_bw.*apt install.* perftest", findings(program)["tools"])


def test_an_unusable_state_directory_is_a_failure(host):
    (host.folder / "file").touch()
    found = doctor(host, status=1, UROCE_DIR=str(host.folder / "file"))["state directory"]
    assert found.startswith("FAIL ") and "UROCE_DIR" in found


def test_a_missing_provider_is_a_failure(host):
    # The host has a mount namespace of its own.
    host.admin("mount", "-t", "tmpfs", "empty", "/etc/libibverbs.d")
    found = doctor(host, status=1)["provider"]
    assert found.startswith("FAIL ") and "ibverbs-providers" in found


def test_a_semicolon_in_a_path_is_not_taken_for_the_cure(host):
    (host.folder / "a; b").write_text("a file")
    found = doctor(host, 1, UROCE_DIR=f"{host.folder}/a; b/state")["state directory"]
    assert "a; b/state" in found.split("\n")[0]
