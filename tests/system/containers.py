"""PID namespaces on one host, which share its network and its UROCE_DIR."""
import os
import signal
import socket
import struct
from pathlib import Path

from lifetimes import wait_for_end
from testbed import Host


class Container(Host):
    """Takes commands like its host, which ends them and the container when it closes."""

    def __init__(self, host):
        vars(self).update(vars(host))
        holder = host.spawn("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                            "echo ready; exec cat", root=True).wait_for("ready")
        self.pid = only_child(holder.pid)

    def command(self, *argv, root=False):
        enter, *rest = super().command(*argv, root=root)
        return [enter, "--pid", *rest]


def only_child(pid):
    child, = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(child)


def outer_daemon_pid(host):
    """The daemon's pid in the test's own namespace, wherever it runs."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.connect(str(host.state / "control"))
        return struct.unpack("3i", control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def kill_daemon_anywhere(host):
    pid = outer_daemon_pid(host)
    os.kill(pid, signal.SIGKILL)
    wait_for_end(pid)
