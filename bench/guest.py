"""uroce and the kernel's rxe in one emulated guest."""
import math
import os
import re
import shutil
from pathlib import Path

from testbed import REPOSITORY

from .lab import Lab, Measure, NoFigure
from .perftest import BANDWIDTH


def run_all_rounds(lab: Lab) -> dict[str, list[float]]:
    # The guest sees nothing of /tmp but its working directory, which must hold the build.
    script = shutil.copy(Path(__file__).with_name("guest.sh"), lab.bed.folder)
    cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    guest = lab.bed.host().spawn("env", "-C", lab.bed.folder, REPOSITORY / "tools/rxe-vm", "bash",
                                 script, lab.rounds, env={"XDG_CACHE_HOME": cache}, root=True)
    output = guest.finish(timeout=660).stdout
    # perftest is asked for MiB/s here, as two decimals of Gbit/s are too coarse under emulation.
    samples = [float(mib) for mib in re.findall(BANDWIDTH, output, re.MULTILINE)]
    assert len(samples) == 2 * lab.rounds and all(samples), str(guest)
    if not all(map(math.isfinite, samples)):
        raise NoFigure(f"{samples} are the figures of {guest}")
    return {"uroce": samples[0::2], "rxe": samples[1::2]}


def bandwidth(side: str) -> Measure:
    """Booting is slow, so one guest runs every round, the sides in turn; this hands them out."""
    def measure(lab: Lab) -> float:
        if not lab.guest_samples.get(side):
            lab.guest_samples = run_all_rounds(lab)
        return lab.guest_samples[side].pop(0)

    return measure
