"""A cluster, its hosts, and the ways to break them."""
from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ContextManager, Iterable, Iterator, Mapping, Sequence, Union

from .program import PATIENCE, Error, Program, Timeout, describe

Group = Union[str, "Host", Iterable[Union[str, "Host"]]]

# Reads the hosts that have run programs, up to an empty line or the death of this process. So even
# after a SIGKILL nothing is left: a power cut ends a host's programs, however they have detached.
JANITOR = """
while read -r host && [ "$host" ]; do used="$used $host"; done
for host in $used; do "$0" host "$host" off; done
"$0" down
rm -rf -- "$1"
"""


def _find_command() -> str:
    """The `uroce` that was installed with this module, or else the one in PATH."""
    installed = Path(__file__).resolve().parent / "../../../../bin/uroce"
    found = str(installed.resolve()) if installed.is_file() else shutil.which("uroce")
    if not found:
        raise Error("there is no `uroce` in PATH; install it, or give Cluster a `command`")
    return found


def _names(group: Group) -> str:
    return str(group) if isinstance(group, (str, Host)) else ",".join(map(str, group))


def _words(options: Sequence[str]) -> Sequence[str]:
    """A string is a sequence too, but not meant letter by letter."""
    return shlex.split(options) if isinstance(options, str) else options


class Fault:
    """A fault rule that has been added."""

    def __init__(self, cluster: Cluster, rule_id: int) -> None:
        self.id = rule_id
        self._cluster = cluster
        self._final_count: int | None = None

    def _record(self) -> dict[str, Any]:
        for record in self._cluster.report()["faults"]:
            if record["id"] == self.id:
                return dict(record)
        raise Error(f"rule {self.id} has ended, and is no longer on record")

    @property
    def fired(self) -> int:
        """How often it has fired."""
        return int(self._record()["fired"]) if self._final_count is None else self._final_count

    def remove(self) -> None:
        """End it, unless it has ended."""
        try:
            self._cluster.uroce("fault", "remove", self.id)
        except Error:
            if any(rule["id"] == self.id for rule in self._cluster.status()["faults"]):
                raise
        self._final_count = self.fired


class _Scope:
    """What a cluster and a host both offer. For a host, it concerns that host alone."""

    def uroce(self, subcommand: str, *arguments: object) -> str:
        raise NotImplementedError

    def status(self) -> dict[str, Any]:
        """`uroce status --json`."""
        return dict(json.loads(self.uroce("status", "--json")))

    def report(self) -> dict[str, Any]:
        """`uroce explain --json`: counters, QP failures, findings, rules and the seed."""
        return dict(json.loads(self.uroce("explain", "--json")))

    def explain(self) -> str:
        """`uroce explain`: what has gone wrong, in words."""
        return self.uroce("explain")

    def counters(self) -> dict[str, int]:
        """Every counter and gauge summed over the devices, and the report's totals."""
        report = self.report()
        return {**report["counters"], **report["totals"]}

    def wait(self, *conditions: str, timeout: float = PATIENCE) -> None:
        """`uroce wait`: until all hold, as "listening=7471" or "tx_bytes>1M"."""
        try:
            self.uroce("wait", "--timeout", f"{timeout:f}s", "--", *conditions)
        except Error as error:
            if "timed out after" in str(error):
                raise Timeout(str(error)) from None
            raise


class Host(_Scope):
    """One of a cluster's hosts, as `cluster[NAME]` gives it."""

    def __init__(self, cluster: Cluster, name: str, address: str) -> None:
        self.cluster, self.name, self.address = cluster, name, address

    def __str__(self) -> str:
        return self.name

    def uroce(self, subcommand: str, *arguments: object) -> str:
        """Run a subcommand with `--host`, and return its output."""
        return self.cluster.uroce(subcommand, "--host", self.name, *arguments)

    def start(self, *command: object, options: Sequence[str] = (),
              env: Mapping[str, str] | None = None,
              cwd: str | os.PathLike[str] | None = None) -> Program:
        """Start a program. `options` are for `uroce run`, and `env` adds to the environment."""
        return self.cluster._start(self.name, [str(word) for word in command], options, env or {},
                                   cwd)

    def run(self, *command: object, options: Sequence[str] = (),
            env: Mapping[str, str] | None = None, cwd: str | os.PathLike[str] | None = None,
            check: bool = True, timeout: float = PATIENCE) -> Program:
        """Run a program to its end, with no input. With `check`, it must succeed."""
        program = self.start(*command, options=options, env=env, cwd=cwd)
        try:
            program.close_input()
            if program.wait(timeout) and check:
                raise Error(f"failed: {program}")
        finally:
            program.kill()
        return program

    def fault(self, rule: str) -> ContextManager[Fault]:
        """Keep a fault rule in force on this host's devices."""
        return self.cluster.fault(f"{rule},host={self.name}")

    @contextmanager
    def powered_off(self) -> Iterator[None]:
        """Cut the power, which kills the host's programs. It comes back as if rebooted."""
        with self.cluster._switched(["host", self.name], "off", "on"):
            yield

    @contextmanager
    def link_down(self, device: str = "uroce0") -> Iterator[None]:
        """Keep a device's port, or a bond member, down."""
        with self.cluster._switched(["link", "--host", self.name, device], "down", "up"):
            yield

    @contextmanager
    def unplugged(self, device: str = "uroce0") -> Iterator[None]:
        """Keep a device out of the host."""
        with self.cluster._switched(["link", "--host", self.name, device], "remove", "add"):
            yield


class Cluster(_Scope):
    """Hosts with their own devices, in a state directory of their own, until `close`.

    `hosts` is as for `--hosts`: names, or a number. `options` are further device options.
    """

    def __init__(self, hosts: str | int | Iterable[str] = "a,b,c", options: Sequence[str] = (), *,
                 seed: int | None = None, command: str | os.PathLike[str] | None = None) -> None:
        self.command = os.path.abspath(shutil.which(command) or command) if command \
            else _find_command()
        self.programs: list[Program] = []
        self._partitions: list[list[str]] = []
        self._used_hosts: set[str] = set()
        memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        self.directory = Path(tempfile.mkdtemp(prefix="uroce-cluster-", dir=memory))
        self.env = {name: value for name, value in os.environ.items()
                    if name not in ("UROCE_HOST", "UROCE_JOB")}
        self.env["UROCE_DIR"] = str(self.directory / "state")
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", JANITOR, self.command, self.directory], env=self.env, bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            start_new_session=True)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.uroce("up", "--hosts", hosts if isinstance(hosts, int) else _names(hosts),
                       *_words(options), *([] if seed is None else ["--seed", seed]))
            status = self.status()
            on_failure.pop_all()
        self.seed: int = status["seed"]
        self.hosts = [Host(self, host["name"], host["addresses"][0]) for host in status["hosts"]]

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> Host:
        for host in self.hosts:
            if host.name == name.strip().lower():
                return host
        raise KeyError(f"there is no host {name!r}; choose from {_names(self.hosts)}")

    def __iter__(self) -> Iterator[Host]:
        return iter(self.hosts)

    @property
    def closed(self) -> bool:
        assert self._janitor.stdin
        return self._janitor.stdin.closed

    def close(self) -> None:
        """End the programs, and remove the devices and the directory."""
        if self.closed:
            return
        assert self._janitor.stdin
        try:
            for program in self.programs:
                program._retire()
        finally:
            self._janitor.communicate(b"\n")

    def uroce(self, subcommand: str, *arguments: object) -> str:
        """Run a subcommand on this cluster, and return its output."""
        self._check_open()
        try:
            done = subprocess.run([self.command, subcommand, *map(str, arguments)], env=self.env,
                                  stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8",
                                  errors="replace")
        except OSError as error:
            raise Error(f"cannot run {self.command}: {error.strerror}") from None
        if done.returncode:
            raise Error(done.stderr.strip() or f"uroce {subcommand}: status {done.returncode}")
        return done.stdout

    @contextmanager
    def fault(self, rule: str) -> Iterator[Fault]:
        """Keep a fault rule in force, as "drop=2%" or "delay=5ms,host=a,peer=b"."""
        fault = Fault(self, int(self.uroce("fault", "add", rule)))
        try:
            yield fault
        finally:
            fault.remove()

    @contextmanager
    def partition(self, *groups: Group, one_way: bool = False) -> Iterator[None]:
        """Keep the groups apart. With `one_way`, only packets to a later group are lost.

        A partition inside another replaces it for that time.
        """
        arguments = [*(["--one-way"] if one_way else []), *map(_names, groups)]
        self.uroce("partition", *arguments)
        self._partitions.append(arguments)
        try:
            yield
        finally:
            self._partitions.remove(arguments)
            if self._partitions:
                self.uroce("partition", *self._partitions[-1])
            else:
                self.uroce("heal")

    @contextmanager
    def _switched(self, words: Sequence[str], off: str, on: str) -> Iterator[None]:
        self.uroce(words[0], *words[1:], off)
        try:
            yield
        finally:
            self.uroce(words[0], *words[1:], on)

    def _check_open(self) -> None:
        if self.closed:
            raise Error("the cluster has been closed")

    def _start(self, host: str, command: Sequence[str], options: Sequence[str],
               env: Mapping[str, str], cwd: str | os.PathLike[str] | None) -> Program:
        self._check_open()
        assert self._janitor.stdin
        if host not in self._used_hosts:
            self._janitor.stdin.write(f"{host}\n".encode())
            self._used_hosts.add(host)
        logs = Path(tempfile.mkdtemp(prefix="program-", dir=self.directory))
        argv = [self.command, "run", "--host", host, *_words(options), "--", *command]
        # libc would hold back output to a file, and lose it at a kill.
        if stdbuf := shutil.which("stdbuf"):
            argv = [stdbuf, "-oL", *argv]
        self.programs.append(Program(describe(host, command), argv, {**self.env, **env}, cwd, logs))
        return self.programs[-1]
