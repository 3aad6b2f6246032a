"""rdma-core's own test suite."""
import re
import shutil

from testbed import REPOSITORY

# Kernel rxe's 87, the 10 rdma_cm tests, and the 8 on-demand paging tests that need no prefetch.
MUST_PASS = 105


def test_rdma_core_suite(bed):
    # The rdma_cm tests need an interface with an address.
    host, _ = bed.wire_pair()
    host.up()
    runner = shutil.copy(REPOSITORY / "tools/pyverbs-tests", host.folder)
    suite = host.run(runner, "--dev", "uroce0", "--gid", 0, timeout=300)
    passed, failed = re.search(r"(\d+) passed, (\d+) failed", suite.stdout).groups()
    assert int(failed) == 0 and int(passed) >= MUST_PASS, suite.stdout
