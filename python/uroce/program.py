"""A program that runs on a host."""
from __future__ import annotations

import os
import shlex
import signal
import subprocess
import time
from pathlib import Path
from typing import Mapping, Sequence

PATIENCE = 30.0
TAIL_LINES = 40


class Error(Exception):
    """The `uroce` command refused something, or a program did not do what was asked of it."""


class Timeout(Error, TimeoutError):
    """Something that was waited for did not happen in time."""


class Program:
    """Made by `Host.start`. Its output goes to files, so it can be read at any time."""

    def __init__(self, name: str, argv: Sequence[str], env: Mapping[str, str],
                 cwd: str | os.PathLike[str] | None, logs: Path) -> None:
        self.name = name
        self._logs = [logs / "stdout", logs / "stderr"]
        self._final_output: list[str] | None = None
        with self._logs[0].open("wb") as out, self._logs[1].open("wb") as err:
            self._process = subprocess.Popen(argv, env=env, cwd=cwd, stdin=subprocess.PIPE,
                                             stdout=out, stderr=err, start_new_session=True)

    def _output(self, stream: int) -> str:
        if self._final_output:
            return self._final_output[stream]
        return self._logs[stream].read_text(errors="replace")

    @property
    def stdout(self) -> str:
        return self._output(0)

    @property
    def stderr(self) -> str:
        return self._output(1)

    @property
    def returncode(self) -> int | None:
        """None while it runs, and minus the signal's number if one has killed it."""
        return self._process.poll()

    def __str__(self) -> str:
        state = "running" if self.returncode is None else f"exit status {self.returncode}"
        tails = [output.splitlines()[-TAIL_LINES:] for output in (self.stdout, self.stderr)]
        return "\n  ".join([f"{self.name} ({state})", *tails[0], *tails[1]])

    def send_line(self, line: str) -> None:
        """Write to its standard input."""
        assert self._process.stdin
        try:
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()
        except BrokenPipeError:
            raise Error(f"it no longer reads its input: {self}") from None

    def close_input(self) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.close()
        except BrokenPipeError:
            pass

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def wait_for(self, text: str, timeout: float = PATIENCE) -> Program:
        """Wait until it has printed the text, on either stream. Fails at once if it ends first."""
        deadline = time.monotonic() + timeout
        while True:
            ended = self.returncode is not None
            if text in self.stdout or text in self.stderr:
                return self
            if ended:
                raise Error(f"ended before it printed {text!r}: {self}")
            if time.monotonic() > deadline:
                raise Timeout(f"has not printed {text!r} after {timeout:g} s: {self}")
            time.sleep(0.01)

    def wait(self, timeout: float = PATIENCE) -> int:
        """Wait for its end, and return its `returncode`."""
        try:
            return self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise Timeout(f"has not ended after {timeout:g} s: {self}") from None

    def kill(self) -> None:
        """Kill it and its process group, unless it has ended."""
        if self.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self.close_input()

    def _retire(self) -> None:
        """Kill it, and keep its output for when the cluster's directory has gone."""
        self.kill()
        self._final_output = [self.stdout, self.stderr]


def describe(host: str, command: Sequence[str]) -> str:
    return f"{host}: {shlex.join(command)}"
