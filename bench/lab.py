"""The hosts and cores on which one measurement runs."""
from __future__ import annotations

import math
import os
import re
import sys
from dataclasses import dataclass, field
from typing import Callable, Mapping

from testbed import Host, Program, Testbed

CORES = sorted(os.sched_getaffinity(0))[:2]
ON_SERVER_CORE = ["taskset", "-c", str(CORES[0])]
ON_CLIENT_CORE = ["taskset", "-c", str(CORES[-1])]
ON_BOTH_CORES = ["taskset", "-c", ",".join(map(str, CORES))]
# perftest divides by zero when it gets no sample, or misjudges the processor's clock.
CELL = r"(?:[\d.]+|-?nan|-?inf)"
ATTEMPTS = 3


class NoFigure(AssertionError):
    """A program ran to its end, but printed something like `-nan` for its figure."""


@dataclass
class Lab:
    bed: Testbed
    rounds: int
    guest_samples: dict[str, list[float]] = field(default_factory=dict)

    def take(self, measure: Measure) -> float:
        """A run that gives no figure is repeated, and reported."""
        for _ in range(ATTEMPTS - 1):
            try:
                return self.take_once(measure)
            except NoFigure as error:
                print(f"repeating a run: {str(error).splitlines()[0]}", file=sys.stderr)
        return self.take_once(measure)

    def take_once(self, measure: Measure) -> float:
        """Every sample gets new hosts, so that none inherits anything from another."""
        try:
            return measure(self)
        finally:
            self.bed.close_hosts()

    def device_host(self) -> Host:
        host = self.bed.host()
        host.up()
        return host


Measure = Callable[[Lab], float]


@dataclass(frozen=True)
class Link:
    """The way from a client to a server."""

    wire: bool
    options: tuple[str, ...] = ()  # for the client's device
    run_options: tuple[str, ...] = ()  # for both programs

    def hosts(self, lab: Lab) -> tuple[Host, Host]:
        if self.wire:
            return lab.bed.wire_pair()
        host = lab.bed.host()
        return host, host

    def devices(self, lab: Lab) -> tuple[Host, Host]:
        server, client = self.hosts(lab)
        client.up(*self.options)
        if server is not client:
            server.up()
        for host in {server, client}:
            host.options += self.run_options
        return server, client


@dataclass(frozen=True)
class ClusterLink(Link):
    """From host a to host b of a cluster, after these uroce commands."""

    commands: tuple[str, ...] = ()

    def devices(self, lab: Lab) -> tuple[Host, Host]:
        machine = lab.bed.host()
        client, server, *_ = machine.cluster("a,b,c,d")
        for command in self.commands:
            machine.uroce(*command.split())
        return server, client


ONE_HOST = Link(wire=False)
CHECKED = Link(wire=False, run_options=("--check",))
VETH = Link(wire=True)
LOSSY_VETH = Link(wire=True, options=("--fault", "drop=1%"))
CLUSTER = ClusterLink(wire=False)
TROUBLED_CLUSTER = ClusterLink(wire=False, commands=(
    "fault add drop=1%,host=c", "fault add delay=1ms,peer=d", "partition a,b,c d"))


def number(program: Program, pattern: str) -> float:
    """The first group of the pattern in the program's output."""
    found = re.search(pattern, program.stdout, re.MULTILINE)
    assert found, f"no {pattern!r} in the output of {program}"
    if not math.isfinite(float(found[1])):
        raise NoFigure(f"{found[1]} is the figure of {program}")
    return float(found[1])


def table_row(columns: int, wanted: int) -> str:
    """A pattern for a line of that many numbers, which captures the wanted one, counting from 0."""
    cells = [f"({CELL})" if column == wanted else CELL for column in range(columns)]
    return r"^[ \t]*" + r"[ \t]+".join(cells) + r"[ \t]*$"


def run_plain(hosts: tuple[Host, Host], port: int, server: str, client: str,
              env: Mapping[str, str] | None = None) -> Program:
    """Run a pinned server and client outside uroce. Returns the finished client."""
    server_host, client_host = hosts
    listener = server_host.spawn(*ON_SERVER_CORE, *server.split(), env=env)
    server_host.wait_for_tcp_listener(listener, port)
    arguments = client.format(address=server_host.address).split()
    return client_host.spawn(*ON_CLIENT_CORE, *arguments, env=env).finish()
