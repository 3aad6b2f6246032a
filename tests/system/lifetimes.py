"""Watching and ending processes, the daemon above all, and reading their complaints."""
import os
import signal
from pathlib import Path

from testbed import wait_until


def process_status(pid):
    """The fields of /proc/PID/status, or none once the process has gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def process_state(pid):
    return process_status(pid).get("State", "Z")[0]


def wait_for_end(pid):
    wait_until(lambda: process_state(pid) == "Z", f"the end of process {pid}")


def daemon_pid(host):
    return host.status()["daemon_pid"]


def kill_daemon(host):
    pid = daemon_pid(host)
    os.kill(pid, signal.SIGKILL)
    wait_for_end(pid)
    return pid


def footprint(host):
    """The daemon's descriptors and mappings, and its private memory in KiB."""
    pid = daemon_pid(host)
    return (len(os.listdir(f"/proc/{pid}/fd")),
            len(Path(f"/proc/{pid}/maps").read_text().splitlines()),
            int(process_status(pid)["RssAnon"].split()[0]))


def assert_one_line(program, *parts):
    """The program's standard error is one line of uroce's, which has all these parts."""
    lines = program.stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("uroce"), str(program)
    assert all(part in lines[0] for part in parts), str(program)
