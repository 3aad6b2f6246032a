"""The replicated log under each kind of failure. The leader is on host a, followers on b and c."""
import re
import subprocess
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.uroce(hosts="a,b,c")


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    subprocess.run(["make", "-f", Path(__file__).with_name("Makefile")], cwd=folder, check=True)
    return folder


class Log:
    """A running leader and its followers."""

    def __init__(self, cluster, programs):
        self.cluster, self.programs = cluster, programs
        self.entries, self.followers = [], {}
        for name in "bc":
            self.start_follower(name)
        self.leader = cluster["a"].start(programs / "leader", "b", "c")
        self.append(3)
        self.expect_everywhere()

    def start_follower(self, name):
        self.followers[name] = self.cluster[name].start(self.programs / "follower")
        self.cluster[name].wait("listening=cm:7471")

    def append(self, count):
        for _ in range(count):
            self.entries.append(f"entry {len(self.entries) + 1}")
            self.leader.send_line(self.entries[-1])

    def committed(self):
        return self.leader.stdout.count("committed")

    def stored(self, name):
        return re.findall(r"stored \d+: (.*)", self.followers[name].stdout)

    def expect_committed(self):
        self.leader.wait_for(f"committed {len(self.entries)}\n")

    def expect_everywhere(self):
        self.expect_committed()
        for name, follower in self.followers.items():
            follower.wait_for(f"stored {len(self.entries)}:")
            assert self.stored(name) == self.entries


@pytest.fixture
def log(cluster, programs):
    return Log(cluster, programs)


def test_the_majority_goes_on_through_a_partition(cluster, log):
    with cluster.partition("a,b", "c"):
        log.append(5)
        log.expect_committed()
        log.leader.wait_for("lost c")
        assert len(log.stored("c")) == 3
    log.expect_everywhere()


def test_a_leader_that_is_cut_off_commits_nothing(cluster, log):
    with cluster.partition("a", "b,c"):
        log.append(5)
        log.leader.wait_for("lost b").wait_for("lost c")
        assert log.committed() == 3
    log.expect_everywhere()


def test_an_entry_that_arrives_unanswered_is_stored_once(cluster, log):
    with cluster.partition("b,c", "a", one_way=True):
        log.append(5)
        log.followers["b"].wait_for("stored 4:")
        log.leader.wait_for("lost b").wait_for("lost c")
        assert log.committed() == 3
    log.expect_everywhere()


def test_a_follower_is_refilled_after_a_power_cut(cluster, log):
    with cluster["c"].powered_off():
        assert log.followers["c"].wait() != 0
        log.append(5)
        log.expect_committed()
        log.leader.wait_for("lost c")
    log.start_follower("c")
    log.expect_everywhere()
    assert log.leader.stdout.count("c has 0 entries") == 2


def test_a_slow_link_delays_entries_and_loses_none(cluster, log):
    start = time.monotonic()
    with cluster["a"].fault("delay=20ms") as delay:
        log.append(10)
        log.expect_everywhere()
    assert time.monotonic() - start >= 10 * 0.020
    assert delay.fired >= 20


def test_the_log_survives_a_flapping_link(cluster, log):
    for _ in range(3):
        with cluster["b"].link_down():
            log.append(5)
            log.expect_committed()
    log.expect_everywhere()
    assert cluster["b"].counters()["link_downed"] == 3
    log.leader.close_input()
    assert log.leader.wait() == 0
