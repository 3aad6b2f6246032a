"""docs/applications.md: its commands as they stand, and the traps that it names."""
import re

import pytest

from conda import find_prefix, use_prefix
from pages import code_blocks, copy_examples, read_page
from testbed import wait_until

pytestmark = pytest.mark.apps

SECTIONS = {text.split()[0]: text for text in read_page("applications.md").split("\n## ")[1:]
            if code_blocks(text, "sh")}
# The environment; what prints the version; and the line that shows correct data, with its count.
APPLICATIONS = {
    "UCX": ("openmpi", "ucx_info -v", "put, get and send are correct", 4),
    "libfabric": ("openmpi", "LD_LIBRARY_PATH=$CONDA_PREFIX/lib fi_info --version",
                  r"\s20 +=20\s", 6),
    "Open": ("openmpi", "mpirun --version", "of 2: .* are correct", 6),
    "MPICH": ("mpich", "mpichversion", "of 2: .* are correct", 8),
    "Ceph": (None, None, "returned the object intact", 1),
    "iSER": (None, None, "returned the blocks intact", 1),
}
MISSED_EXPECTATION = 123


def prepare(bed, name):
    host, environment = bed.addressed_host(), APPLICATIONS[name][0]
    copy_examples(host)
    if environment:
        prefix = find_prefix(environment)
        use_prefix(host, prefix)
        host.env["CONDA_PREFIX"] = str(prefix)
    wait_until(lambda: not host.admin("ip", "address", "show", "tentative"), "settled addresses")
    return host


def run_section(host, name, without=None, status=0):
    [script] = code_blocks(SECTIONS[name], "sh")
    if without:
        assert without in script
        script = script.replace(without, "UNUSED=")
    return host.spawn("bash", "-ec", script).finish(status, timeout=180)


@pytest.mark.parametrize("name", SECTIONS)
def test_the_commands_work(bed, name):
    host = prepare(bed, name)
    _, version_command, proof, count = APPLICATIONS[name]
    if version_command:
        version = SECTIONS[name].splitlines()[0].split()[-1]
        report = host.spawn("sh", "-c", version_command).finish().stdout
        assert re.search(rf"\s{re.escape(version)}\.\d", report), report
    program = run_section(host, name)
    assert len(re.findall(proof, program.stdout)) == count, str(program)


def test_ucx_without_its_fence_mode_is_told_the_setting(bed):
    program = run_section(prepare(bed, "UCX"), "UCX", without="UCX_FENCE_MODE=weak", status=1)
    assert re.search(r"(?m)^uroce0: .*0xff.*Set UCX_FENCE_MODE=weak", program.stderr), str(program)


def test_mpich_over_shared_memory_passes_but_misses_the_expectation(bed):
    program = run_section(prepare(bed, "MPICH"), "MPICH", without="MPIR_CVAR_NOLOCAL=1",
                          status=MISSED_EXPECTATION)
    assert "are correct" in program.stdout and "expected tx_bytes" in program.stderr
