"""The verbs that rxe lacks: between two processes, in stock programs, limited and faulted."""
import errno
import re

import pytest

from exchanges import PERFTEST_PORT, PERFTEST_ROW, Exchange, symmetric
from misuses import checks_found, start_checked
from puppets import Puppet
from test_newest import prefix, use_prefix  # noqa: F401
from two_ends import FLUSH_RISES, run_two_ends


def pingpong(command):
    return symmetric(f"{command} -g 0 -n 50", "50 iters in", tcp_port=PERFTEST_PORT)


def perftest(command):
    return symmetric(f"{command} -F -n 50", PERFTEST_ROW, tcp_port=PERFTEST_PORT)


STOCK_PROGRAMS = {
    "timestamps": symmetric("ibv_rc_pingpong -g 0 -n 50 -t", r"Min receive .* cycles = [1-9]",
                            tcp_port=PERFTEST_PORT),
    "device-memory": pingpong("ibv_rc_pingpong -c -j"),
    "prefetch": pingpong("ibv_rc_pingpong -c -o -P"),
    "xsrq_pingpong": symmetric("ibv_xsrq_pingpong -g 0 -n 50", "success", tcp_port=PERFTEST_PORT),
    "xserver": Exchange("rdma_xserver -c x", "rdma_xclient -c x -s {address}", "end 0"),
    "ib_write_bw-xrc": perftest("ib_write_bw -c XRC"),
    "ib_send_lat-xrc": perftest("ib_send_lat -c XRC"),
}
# The cases of verbs_cases that reach a verb through a private slot, or fill a private shell.
VERSION_DEPENDENT = [
    "rereg_moves_a_region", "relaxed_ordering_is_not_stripped",
    "prefetch_brings_in_the_pages_that_it_names", "dmabuf_region_outlives_its_descriptor",
    "null_region_takes_its_part_of_a_scatter_list", "rate_limit_is_set_queried_and_lifted",
    "device_memory_is_reached_by_copies_and_by_its_region",
    "completions_lie_in_the_allocators_memory",
    "timestamps_tell_when_each_completion_was_made", "ece_accepts_only_the_options_that_exist",
    "xrc_target_lives_until_its_last_handle_goes",
]


@pytest.fixture(scope="module")
def networks(session_testbed):
    try:
        local, wire = session_testbed.host(), session_testbed.wire_pair()
        for host in (local, *wire):
            host.up()
        yield {"shm": (local, local), "wire": wire}
    finally:
        session_testbed.close_hosts()


@pytest.fixture(params=["shm", "wire"])
def hosts(request, networks):
    return networks[request.param]


@pytest.fixture(scope="module")
def newest(networks, prefix):  # noqa: F811
    """The environment in which our own programs get the newest libibverbs."""
    for host in {*networks["shm"], *networks["wire"]}:
        path = host.env["PATH"]
        use_prefix(host, prefix)
        host.env["PATH"] = path
    return {"LD_LIBRARY_PATH": f"{prefix}/lib"}


@pytest.fixture
def new_host(session_testbed):
    host = session_testbed.host()
    yield host
    session_testbed.hosts.remove(host)
    host.close()


@pytest.mark.parametrize("case", ["dmabuf", "null_region", "rereg", "rate_limit", "xrc", "ece",
                                  "timestamps", "moderation", "domains"])
def test_between_two_processes(hosts, case):
    run_two_ends(hosts, case)


@pytest.mark.parametrize("name", STOCK_PROGRAMS)
def test_stock_program(hosts, name):
    STOCK_PROGRAMS[name].run(*hosts)


@pytest.mark.parametrize("case", ["flush", "persistent_flush"])
def test_flush(hosts, newest, case):
    ends = dict(zip(["server", "client"], hosts))
    before = {end: host.counters() for end, host in ends.items()}
    run_two_ends(hosts, case, env=newest)
    for end, host in ends.items():
        after = host.counters()
        assert {name: after[name] - before[end][name] for name in FLUSH_RISES[end]} == \
            FLUSH_RISES[end]


@pytest.mark.parametrize("case", VERSION_DEPENDENT)
def test_with_the_newest_library(networks, newest, case):
    assert networks["shm"][0].run("verbs_cases", case, env=newest).stdout == "passed\n"


def test_xrc_recovers_from_loss_and_rnr(new_host):
    new_host.up("--fault", "drop=5%", "--fault", "rnr,count=1")
    run_two_ends((new_host, new_host), "xrc")
    counters = new_host.counters()
    assert counters["recoverable_errors"] and counters["out_of_buffer"]


def test_xrc_and_dmabuf_survive_hostile_timing(new_host):
    new_host.up("--fault", "late", "--fault", "unordered", "--fault", "arm-race")
    for case in ("xrc", "dmabuf"):
        run_two_ends((new_host, new_host), case)


def test_rereg_waits_for_what_hostile_timing_holds_back(new_host):
    new_host.options = ["--fault", "unordered,hold=50ms"]
    new_host.run("verbs_cases", "nothing_lands_after_rereg_has_withdrawn_the_right")


def test_trace_names_the_srq(new_host):
    traced = new_host.spawn(*new_host.testbed.sanitizer, "uroce", "run", "--trace", "--",
                            "verbs_cases", "xrc_target_lives_until_its_last_handle_goes").finish()
    assert re.search(r"opcode=SEND, .*remote_srqn=0x[0-9a-f]+\) = 0", traced.stderr), str(traced)


def test_xrc_says_what_it_cannot_do_across_processes(networks):
    messages = networks["shm"][0].run("verbs_cases", "xrc_across_processes_is_refused").stderr
    assert "which is another process's" in messages
    assert "cannot deliver to another process's SRQ" in messages


@pytest.mark.parametrize("resource", ["xrcd", "td", "dm"])
def test_resource_is_counted_limited_and_faulted(new_host, resource):
    new_host.up("--limit", f"{resource}=3", "--fault", f"create={resource},count=1")
    puppet = Puppet(new_host)
    assert puppet.hoard(resource, 1) == (0, errno.EIO)
    assert puppet.hoard(resource, 5) == (3, errno.ENOMEM)
    assert new_host.status()["devices"][0]["resources"][resource] == \
        {"current": 3, "limit": 3, "high_water": 3, "refusals": 2}
    assert re.search(rf"(?m)^ *{resource} +3 +3 +3 +2$", new_host.uroce("status").stdout)


@pytest.mark.parametrize("limit, case, message", [
    ("mr=2", "null_region_takes_its_part_of_a_scatter_list", "out of MR resources"),
    ("mr=2", "dmabuf_region_outlives_its_descriptor", "out of MR resources"),
    ("mr=2", "device_memory_is_reached_by_copies_and_by_its_region", "out of MR resources"),
    ("memory=160K", "rereg_makes_a_region_longer", "out of registered memory"),
])
def test_region_is_limited(new_host, limit, case, message):
    """The rig itself has two regions, of 64 KiB each."""
    new_host.options = ["--limit", limit]
    assert message in new_host.run("verbs_cases", case, status=1).stderr


def test_device_memory_has_a_size(new_host):
    new_host.up("--limit", "dm_memory=8K")
    assert re.search(r"maximum available device memory:\s+8192",
                     new_host.run("ibv_devinfo", "-v").stdout)
    assert Puppet(new_host).hoard("dm", 3) == (2, errno.ENOMEM)


@pytest.mark.parametrize("adapter, case, feature", [
    ("irdma", "xrc_objects_keep_what_they_use", "XRC"),
    ("irdma", "device_clock_runs_at_its_stated_rate", "completion timestamps"),
    ("rxe", "cq_can_go_while_its_event_waits", "CQ moderation"),
    ("irdma", "thread_domain_is_held_by_its_parent_domain", "thread and parent domains"),
    ("rxe", "null_region_takes_its_part_of_a_scatter_list", "null regions"),
    ("irdma", "bad_uses_of_device_memory_are_refused", "device memory"),
    ("rxe", "rereg_moves_a_region", "ibv_rereg_mr"),
    ("rxe", "dmabuf_region_outlives_its_descriptor", "dma-buf regions"),
])
def test_adapter_without_the_feature_refuses_it(new_host, adapter, case, feature):
    new_host.options = ["--adapter", adapter]
    refused = new_host.run("verbs_cases", "--gid", 1, case, status=1)
    assert f"the adapter {adapter} has no {feature};" in refused.stderr


@pytest.mark.parametrize("case, feature", [
    ("xrc_target_lives_until_its_last_handle_goes", "XRC"),
    ("timestamps_tell_when_each_completion_was_made", "completion timestamps"),
    ("device_memory_is_reached_by_copies_and_by_its_region", "device memory"),
    ("dmabuf_region_outlives_its_descriptor", "dma-buf regions"),
    ("device_clock_runs_at_its_stated_rate", "completion timestamps"),
    ("rate_limit_holds_small_writes_read_responses_and_datagrams", "rate limits"),
    ("region_takes_the_right_to_flush", "FLUSH"),
])
def test_checker_knows_what_is_not_portable(new_host, case, feature):
    checked = start_checked(new_host, "verbs_cases", case, check="--check=portability").finish(123)
    assert set(checks_found(checked)) == {"portability"}
    assert f"It needs {feature}, missing on " in " ".join(checked.stderr.split())


@pytest.mark.parametrize("case, check, text", [
    ("xrc_ends_that_disagree_on_the_psn_fail", "pair-mismatch", "has rq_psn"),
    ("xrc_srq_can_overrun_its_cq", "cq-too-small", "An SRQ holds"),
    ("rereg_under_a_request_fails_it", "region-in-use", "was deregistered"),
    ("receive_fails_without_its_region_though_that_was_reregistered", "region-in-use",
     "under a posted receive"),
    ("xrc_receive_fails_without_its_region", "region-in-use", "under a posted receive"),
    ("device_memory_can_be_sent_before_its_read_has_ended", "missing-fence", "has no fence"),
    ("bad_uses_of_device_memory_are_refused", "leaks", "The device memory 0x"),
])
def test_checker_sees_the_objects(new_host, case, check, text):
    checked = start_checked(new_host, "verbs_cases", case, check=f"--check={check}").finish(123)
    assert check in checks_found(checked)
    assert text in " ".join(checked.stderr.split())


@pytest.mark.parametrize("case", ["regions_may_have_one_address_for_different_memory",
                                  "moderated_event_comes_though_the_cq_is_armed_again"])
def test_checker_blames_no_correct_program(new_host, case):
    assert checks_found(start_checked(new_host, "verbs_cases", case).finish()) == []


def test_checker_blames_no_xrc_object_of_a_correct_program(new_host):
    new_host.up()
    check = "--check=leaks"
    server = start_checked(new_host, "rdma_xserver", "-c", "x", check=check)
    new_host.wait_for_cm_listener(server)
    client = start_checked(new_host, "rdma_xclient", "-c", "x", "-s", new_host.address, check=check)
    for program in (client, server):
        assert "end 0" in program.finish(None).stdout
        # librdmacm does leak the one CQ that it makes for either half.
        assert len(checks_found(program)) == program.stderr.count("The CQ 0x"), str(program)


def test_mlx5_bounds_the_moderation_period(host):
    host.options = ["--adapter", "mlx5"]
    host.run("verbs_cases", "moderation_takes_the_period_that_the_device_reports")
    refused = host.run("verbs_cases", "moderated_event_waits_for_its_period", status=1).stderr
    assert "cq_period" in refused and "4095 (mlx5's max_cq_period)" in refused
