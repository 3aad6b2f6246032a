"""A QEMU guest with the kernel's rxe device, which takes commands like a testbed host."""
import os
import shlex
from pathlib import Path

from testbed import REPOSITORY

SHELL_PORT = 7000
# Sends $2 to the guest's shell at $1, relays the output, and exits as that command did.
REMOTE_SHELL = f"""
exec 3<>/dev/tcp/$1/{SHELL_PORT} || exit 125
echo "$2 </dev/null 2>&1; printf '\\\\nguest-status %d\\\\n' \\$?; exit" >&3
while IFS= read -r line <&3; do
    [[ $line == guest-status* ]] && exit "${{line#* }}"
    echo "$line"
done
exit 125
"""


class Guest:
    """Joined to `host` by a tap, eth0, which exists in that host's namespace alone."""

    address, address6 = "10.77.0.2", "fd77::2"
    ipv4_gid = 1

    def __init__(self, host):
        self._host = host
        host.admin("ip", "tuntap", "add", "eth0", "mode", "tap")
        host.testbed.configure(host, "eth0", 0, 1)
        cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
        machine = host.spawn(REPOSITORY / "tools/rxe-vm", "-t", "eth0", "sh", "-c",
                             f"echo booted; exec busybox nc -ll -p {SHELL_PORT} -e /bin/sh",
                             env={"XDG_CACHE_HOME": cache}, root=True)
        machine.wait_for("booted", timeout=180)
        machine.wait_until(lambda: self.start("true").finish(None).status == 0, "the guest's shell")

    def start(self, *argv, env=None):
        # The guest outlives each test, so nothing may stay behind in it for long.
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        command = shlex.join(["timeout", "60", "env", *settings, *map(str, argv)])
        return self._host.spawn("bash", "-c", REMOTE_SHELL, "guest", self.address, command)

    def _wait_for_output(self, server, text, *argv):
        server.wait_until(lambda: text in self.start(*argv).finish().stdout, "a listener", 60)

    def wait_for_tcp_listener(self, server, port):
        self._wait_for_output(server, f":{port} ", "ss", "-Hltn")

    def wait_for_cm_listener(self, server):
        self._wait_for_output(server, "LISTEN", "rdma", "resource", "show", "cm_id")
