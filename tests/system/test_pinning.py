"""Under an adapter, a region keeps its pages whatever is later mapped at their address."""
import re
from dataclasses import replace

import pytest

from exchanges import MIDDLEWARE
from hazards import play, with_options
from topologies import addressed_pair

ADAPTER = ("--adapter", "mlx5")
WHOLE, HOLE = 512 * 1024 - 104, 64 * 1024
ACCESSES = ("read", "sent", "written", "received")
# How many of the region's bytes each way replaces.
REPLACED = {
    **dict.fromkeys(["nothing", "failed-mmap", "failed-dontneed", "dontneed-shared", "move-back",
                     "same-file"], 0),
    "hole": HOLE, "shrink": HOLE,
    **dict.fromkeys(["munmap", "syscall", "fixed-mmap", "dontneed", "remove", "move-away",
                     "move-onto", "free", "realloc", "sbrk", "another-file", "shmdt", "shmat"],
                    WHOLE),
}
WAYS = {*REPLACED, "trim"}


def misses(output):
    """For each way and each access, the bytes that missed the buffer which the program has now."""
    return {way: {access: int(count) for access, count in re.findall(r"(\w+) (\d+)", rest)}
            for way, rest in re.findall(r"(?m)^([\w-]+): (.*)", output)}


def expected(way):
    probed = REPLACED[way] == WHOLE or way == "hole"
    return {**dict.fromkeys(ACCESSES, REPLACED[way]), "small": 8 * probed, "atomic": int(probed)}


def check_pinned(found, ways=WAYS):
    if "trim" in ways:
        trimmed = found.pop("trim")  # malloc keeps the pages at the block's ends
        assert all(WHOLE / 2 < trimmed[access] == trimmed["read"] for access in ACCESSES)
    assert found == {way: expected(way) for way in ways if way != "trim"}


def check_followed(found):
    assert set(found) == WAYS
    assert {way: counts for way, counts in found.items() if any(counts.values())} == {}


def test_a_stale_key_reaches_the_old_pages(pair):
    check_pinned(misses(play(with_options(pair, *ADAPTER), "stale", "buggy", "all")))


def test_registering_again_cures_it(pair):
    check_followed(misses(play(with_options(pair, *ADAPTER), "stale", "cured", "all")))


def test_a_window_reaches_its_regions_old_pages(host):
    hosts = with_options((host, host), *ADAPTER)
    check_pinned(misses(play(hosts, "stale", "buggy", "all", "window")))


def test_an_on_demand_region_follows_the_mapping(host):
    hosts = with_options((host, host), *ADAPTER)
    check_followed(misses(play(hosts, "stale", "buggy", "all", "on-demand")))


def test_without_an_adapter_a_region_follows_the_mapping(host):
    check_followed(misses(play((host, host), "stale", "buggy", "all")))


def test_pages_may_go_under_work_in_flight_and_from_many_threads(pair):
    """The rule makes each WRITE outlast its mapping, and makes the device call malloc."""
    play(with_options(pair, *ADAPTER, "--fault", "delay=100us"), "churn", "buggy")


@pytest.mark.parametrize("mode", ["bistro", "reloc"])
@pytest.mark.parametrize("when", ["ucx-first", "ucx-later"])
def test_ucx_and_the_device_both_hear_of_unmapping(host, when, mode):
    # UCX 1.13 loses mremap's last argument. In one mode it enters the kernel for brk by itself,
    # and in the other it has a malloc_trim of its own.
    ways = WAYS - {"move-away", "move-onto", "move-back", "same-file", "trim"}
    if mode == "bistro":
        ways.remove("sbrk")
    output = play(with_options((host, host), *ADAPTER), "stale", "buggy", when, *ways,
                  env={"UCX_MEM_MMAP_HOOK_MODE": mode})
    check_pinned(misses(output), ways)
    assert {"munmap", "dontneed", "shrink", "shmdt"} <= set(re.findall(r"heard of (.*)", output))


def test_a_userfaultfd_and_the_device_both_hear_of_unmapping(host):
    ways = {"munmap", "hole", "fixed-mmap", "dontneed", "move-away", "shrink"}
    output = play(with_options((host, host), *ADAPTER), "stale", "buggy", "userfaultfd", *ways)
    check_pinned(misses(output), ways)


@pytest.mark.parametrize("name, env", [
    ("ucx-rc", {"UCX_ZCOPY_THRESH": "1"}),
    ("libfabric-rdm", {"FI_MR_CACHE_MONITOR": "memhooks"}),
], ids=["ucx", "libfabric"])
def test_middleware_with_a_registration_cache(bed, name, env):
    exchange = MIDDLEWARE[name]
    replace(exchange, env={**exchange.env, **env}).run(
        *with_options(addressed_pair(bed, "shm"), *ADAPTER))
