"""rdma-core's own test suite."""
import shutil
from pathlib import Path

from testbed import REPOSITORY

MUST_PASS = Path(__file__).with_name("pyverbs_passes.txt").read_text().split()
REREGISTERING = ["tests.test_mr.MRTest.test_mr_rereg_addr",
                 "tests.test_mr.MRTest.test_mr_rereg_pd"]


def assert_passes(host, names, *arguments):
    runner = shutil.copy(REPOSITORY / "tools/pyverbs-tests", host.folder)
    suite = host.run(runner, "--dev", "uroce0", *arguments, timeout=300)
    verdicts = dict(line.split("\t")[:2] for line in suite.stdout.splitlines() if "\t" in line)
    assert [name for name in names if verdicts.get(name) != "pass"] == [], suite.stdout
    assert "fail" not in verdicts.values(), suite.stdout


def test_rdma_core_suite(bed):
    # The rdma_cm tests need an interface with an address.
    host, _ = bed.wire_pair()
    host.up()
    assert len(MUST_PASS) >= 138
    assert_passes(host, MUST_PASS + REREGISTERING, "--gid", 0)


def test_rdma_core_suite_reregisters_on_mlx5(bed):
    host = bed.host()
    host.up("--adapter", "mlx5")
    assert_passes(host, REREGISTERING, "--gid", 3, "test_mr")
