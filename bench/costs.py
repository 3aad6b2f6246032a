"""What uroce costs as the work grows, and when there is none."""
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from testbed import Host, Program

from .lab import ON_BOTH_CORES, ON_CLIENT_CORE, ON_SERVER_CORE, Lab, Measure, number

# Little but open, stat, read, write and close: the calls that uroce's library stands in front of.
FILE_WORK = ["find", *["/usr/include"] * 2, "-type", "f", "-exec", "cat", "{}", "+"]
SHARED_MAPPING = re.compile(r"/memfd:uroce-.*\n(?:.*\n)*?Pss: +(\d+)")


def result(program: Program) -> float:
    return number(program.finish(timeout=120), r"^result: ([\d.]+)")


def scale(*arguments: object) -> Measure:
    return lambda lab: result(lab.device_host().start(*ON_BOTH_CORES, "scale", *arguments))


def two_processes(lab: Lab) -> float:
    """What two threads would reach if they shared nothing but the machine."""
    host = lab.device_host()
    programs = [host.start(*core, "scale", "threads", 1)
                for core in (ON_SERVER_CORE, ON_CLIENT_CORE)]
    return sum(map(result, programs))


def idle_pair(lab: Lab) -> list[Path]:
    """The /proc folders of a host on which two connected programs have fallen silent."""
    host = lab.device_host()
    host.start("scale", "hold", 2).wait_for("holding\nholding")
    time.sleep(0.5)
    namespace, found = os.readlink(f"/proc/{host.pid}/ns/net"), []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has gone, or is not ours
            if os.readlink(process / "ns/net") == namespace:
                found.append(process)
    return found


def idle_shared_kib(lab: Lab) -> float:
    """Proportional sizes, added over the programs and the daemon, count each page once."""
    sizes = [int(kib) for process in idle_pair(lab)
             for kib in SHARED_MAPPING.findall((process / "smaps").read_text())]
    assert sizes, "no process maps a memfd named uroce-*"
    return sum(sizes)


def cpu_seconds(processes: list[Path]) -> float:
    return sum(int(thread.read_text().split()[0]) for process in processes
               for thread in process.glob("task/*/schedstat")) / 1e9


def idle_cpu_percent(lab: Lab) -> float:
    processes = idle_pair(lab)
    start, used = time.monotonic(), cpu_seconds(processes)
    time.sleep(2)  # long enough to take in the daemon's work of each second
    return 100 * (cpu_seconds(processes) - used) / (time.monotonic() - start)


def milliseconds(host: Host, *argv: str) -> float:
    """Timed from inside the host, to leave out the way in."""
    script = 'exec 2>&1; TIMEFORMAT="seconds %R"; time "$@" >/dev/null'
    timed = host.spawn(*ON_BOTH_CORES, "bash", "-c", script, "bash", *argv).finish()
    return 1000 * number(timed, r"^seconds ([\d.]+)")


def file_work(*prefix: str) -> Measure:
    """The best of three, as a few percent is less than one run's noise."""
    def measure(lab: Lab) -> float:
        host = lab.device_host()
        return min(milliseconds(host, *prefix, *FILE_WORK) for _ in range(3))

    return measure


def cold_start(lab: Lab) -> float:
    return milliseconds(lab.bed.host(), "uroce", "run", "--", "ibv_devices")


def cluster_start(lab: Lab) -> float:
    return milliseconds(lab.bed.host(), "uroce", "up", "--hosts", "64")


def sweep_overhead(lab: Lab) -> float:
    """A sweep's time for each run, less that of the command on devices that are up."""
    host = lab.device_host()
    sweep = ["uroce", "sweep", "--faults=calls", "error_paths"]
    runs = 1 + number(host.spawn(*sweep).finish(), r"^(\d+) failure points")
    return milliseconds(host, *sweep) / runs - milliseconds(host, "uroce", "run", "error_paths")
