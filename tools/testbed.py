"""Hosts in network namespaces, for the system tests and the benchmark.

Use it under tools/isolated. Programs run without privilege; only `admin` commands keep root.
"""
from __future__ import annotations

import copy
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Mapping

REPOSITORY = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("UROCE_BUILD", REPOSITORY / "build")).resolve()
DROP_PRIVILEGE = {
    "root": ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"],
    "userns": ["unshare", "--user", "--map-user=1000", "--map-group=1000"],
}
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0",
    # TSan would install its handlers through our instrumented sigaction, before it is ready.
    "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0:atexit_sleep_ms=0:"
                    "handle_segv=0:handle_sigbus=0:handle_sigfpe=0",
}


def wait_until(condition: Callable[[], Any], what: str, timeout: float = 20) -> Any:
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return result


def sanitizer_prefix() -> list[str]:
    """A sanitized library needs its runtime loaded first, which stock programs do not do."""
    needed = subprocess.run(["ldd", BUILD / "bin/uroce"], capture_output=True, text=True).stdout
    runtime = re.search(r"/\S*lib[at]san\.so\S*", needed)
    return ["env", f"LD_PRELOAD={runtime[0]}"] if runtime else []


class Program:
    """A started command. Its output goes to files, so it can be read while it runs."""

    def __init__(self, argv: list[str], env: Mapping[str, str], folder: Path) -> None:
        self.argv = argv
        logs = Path(tempfile.mkdtemp(prefix="logs-", dir=folder))
        self._logs = [logs / "stdout", logs / "stderr"]
        with self._logs[0].open("w") as out, self._logs[1].open("w") as err:
            self.process = subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=out,
                                            stderr=err, start_new_session=True)
        self.pid = self.process.pid

    @property
    def stdout(self) -> str:
        return self._logs[0].read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._logs[1].read_text(errors="replace")

    @property
    def status(self) -> int | None:
        return self.process.poll()

    def __str__(self) -> str:
        return f"{' '.join(self.argv)}: status {self.status}\n{self.stdout}\n{self.stderr}"

    def type(self, line: str = "") -> None:
        assert self.process.stdin
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def wait_until(self, condition: Callable[[], Any], what: str, timeout: float = 20) -> None:
        """Wait for something that this program should bring about; stop early if it ends."""
        try:
            wait_until(lambda: self.status is not None or condition(), what, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{self}") from None
        assert condition(), f"ended before {what}: {self}"

    def wait_for(self, text: str, timeout: float = 20) -> Program:
        self.wait_until(lambda: text in self.stdout or text in self.stderr, repr(text), timeout)
        return self

    def finish(self, status: int | None = 0, timeout: float = 60) -> Program:
        """Wait for the end and check the exit status, unless that is None."""
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise TimeoutError(f"still running after {timeout} s: {self}") from None
        assert status is None or self.status == status, str(self)
        return self

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def kill(self) -> None:
        if self.status is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()


class Host:
    """A network namespace with its own /sys and its own uroce state directory."""

    def __init__(self, testbed: Testbed) -> None:
        self.testbed = testbed
        self.folder = Path(tempfile.mkdtemp(prefix="host-", dir=testbed.folder))
        self.folder.chmod(0o777)
        self.state = self.folder / "state"
        self.address = "127.0.0.1"
        self.address6 = "::1"
        self.options: list[str] = []  # device options that `start` and `run` pass
        self.env = {
            "PATH": f"{testbed.path}:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(self.folder), "TMPDIR": str(self.folder), "LC_ALL": "C.UTF-8",
            "UROCE_DIR": str(self.state),
            # For a sanitized build. Stock programs leak.
            **(SANITIZER_OPTIONS
               if testbed.sanitizer else {}),
        }
        self._programs: list[Program] = []
        hold = "ip link set lo up; mount -t sysfs sysfs /sys; echo ready; exec cat"
        self._holder = Program(["unshare", "--net", "--mount", "sh", "-c", hold], self.env,
                               self.folder).wait_for("ready")
        self.pid = self._holder.pid

    def command(self, *argv: object, root: bool = False) -> list[str]:
        """The command line that runs argv on this host."""
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", f"--wd={self.folder}"]
        drop = [] if root else DROP_PRIVILEGE[os.environ["UROCE_ISOLATED"]]
        return [*enter, *drop, *map(str, argv)]

    def spawn(self, *argv: object, env: Mapping[str, str] | None = None,
              root: bool = False) -> Program:
        """Start a command as it is, outside uroce."""
        program = Program(self.command(*argv, root=root), {**self.env, **(env or {})}, self.folder)
        self._programs.append(program)
        return program

    def admin(self, *argv: object) -> str:
        return self.spawn(*argv, root=True).finish().stdout

    def start(self, *argv: object, env: Mapping[str, str] | None = None) -> Program:
        """Start a command under `uroce run`."""
        return self.spawn(*self.testbed.sanitizer, "uroce", "run", *self.options, "--", *argv,
                          env=env)

    def run(self, *argv: object, status: int | None = 0, timeout: float = 60,
            env: Mapping[str, str] | None = None) -> Program:
        return self.start(*argv, env=env).finish(status, timeout)

    def uroce(self, *argv: object, status: int | None = 0) -> Program:
        return self.spawn(*self.testbed.sanitizer, "uroce", *argv).finish(status)

    def up(self, *options: str) -> None:
        """Keep the devices, and so their counters, until the host closes."""
        self.options += options
        self.uroce("up", *self.options)

    def cluster(self, hosts: str, *options: str) -> list[Host]:
        """Start `--hosts` here. Each result runs its programs and commands on one of them."""
        self.uroce("up", "--hosts", hosts, *options)
        members = []
        for listed in self.status()["hosts"]:
            member = copy.copy(self)
            member.env = {**self.env, "UROCE_HOST": listed["name"]}
            member.address, member.options = listed["addresses"][0], []
            members.append(member)
        return members

    def status(self) -> Any:
        return json.loads(self.uroce("status", "--json").stdout)

    def counters(self, device: str = "uroce0") -> dict[str, int]:
        report = json.loads(self.uroce("stat", "--all", "--json").stdout)
        return dict(next(d["counters"] for d in report["devices"] if d["name"] == device))

    def wait_for_tcp_listener(self, server: Program, port: int) -> None:
        def listening() -> bool:
            tables = [Path(f"/proc/{self.pid}/net/{name}") for name in ("tcp", "tcp6")]
            rows = [row.split() for table in tables for row in table.read_text().splitlines()]
            return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)

        server.wait_until(listening, f"a listener on TCP port {port}")

    def wait_for_cm_listener(self, server: Program, count: int = 1) -> None:
        def listening() -> bool:
            return self.run("rdma", "resource", "show", "cm_id").stdout.count("LISTEN") >= count

        server.wait_until(listening, "an rdma_cm listener")

    def close(self) -> None:
        for program in self._programs:
            program.kill()
        if self.state.exists():
            self.uroce("down", status=None).kill()
        self._holder.kill()


class Testbed:
    """Makes hosts and joins them. Holds a copy of the build that an unprivileged user can read."""

    def __init__(self) -> None:
        if "UROCE_ISOLATED" not in os.environ:
            raise RuntimeError("run this under tools/isolated")
        self.folder = Path(tempfile.mkdtemp(prefix="uroce-testbed-"))
        self.folder.chmod(0o755)
        for part in ("bin", "lib", "programs"):
            if (BUILD / part).exists():
                shutil.copytree(BUILD / part, self.folder / part)
        subprocess.run(["chmod", "-R", "a+rX", self.folder], check=True)
        self.path = f"{self.folder}/bin:{self.folder}/programs"
        self.hosts: list[Host] = []
        self.sanitizer = sanitizer_prefix()

    def host(self) -> Host:
        self.hosts.append(Host(self))
        return self.hosts[-1]

    def cable(self, a: Host, b: Host, name: str = "eth0", subnet: int = 0, mtu: int = 1500) -> None:
        """Join two hosts by a veth pair: 10.77.SUBNET.1 and .2, fd77:SUBNET::1 and ::2."""
        # Distinct indexes, because carrier changes are reported late when both ends share one.
        a.admin("ip", "link", "add", "name", name, "index", 100 + subnet, "mtu", mtu, "type",
                "veth", "peer", "name", name, "index", 200 + subnet, "mtu", mtu, "netns", b.pid)
        for number, host in enumerate((a, b), 1):
            self.configure(host, name, subnet, number)
        for host in (a, b):
            self.wait_for_carrier(host, name)

    @staticmethod
    def configure(host: Host, name: str, subnet: int, number: int) -> None:
        address, address6 = f"10.77.{subnet}.{number}", f"fd77:{subnet}::{number}"
        host.admin("sh", "-ec", f"echo 0 >/proc/sys/net/ipv6/conf/{name}/accept_dad;"
                   f"ip address add {address}/24 dev {name};"
                   f"ip address add {address6}/64 dev {name} nodad; ip link set {name} up")
        if subnet == 0:
            host.address, host.address6 = address, address6.replace(":0::", "::")

    @staticmethod
    def wait_for_carrier(host: Host, name: str) -> None:
        wait_until(lambda: "state UP" in host.admin("ip", "link", "show", name), "carrier")

    def wire_pair(self, mtu: int = 1500) -> tuple[Host, Host]:
        """Two hosts, each with a device on its end of a veth pair named eth0."""
        a, b = self.host(), self.host()
        self.cable(a, b, mtu=mtu)
        a.options, b.options = ["--netdev", "eth0"], ["--netdev", "eth0"]
        return a, b

    def addressed_host(self) -> Host:
        """One host whose local device also has the addresses of an eth0."""
        host = self.host()
        self.cable(host, self.host())
        return host

    def close_hosts(self) -> None:
        while self.hosts:
            self.hosts.pop().close()

    def close(self) -> None:
        self.close_hosts()
        shutil.rmtree(self.folder, ignore_errors=True)
