"""--adapter, and the sizes of --limit."""
import errno
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import exchanges
from bonds import bond_options, routed_hosts
from habits import BUGS, CAUGHT, EVERY, HARDWARE, add_address_without_device, play, read_survey
from test_routing import ROUTE_HOP_LIMIT, routed  # noqa: F401
from testbed import REPOSITORY

LOC_LEN_ERR = 1
# As mlx5, bnxt_re, irdma, qedr and rxe.
FIGURES = {
    "max_qp": (262144, 131073, 4092, 8568, 1048560),
    "max_qp_wr": (32768, 4351, 8127, 32767, 1048576),
    "max_sge": (30, 6, 6, 4, 32),
    "max_cqe": (4194303, 8388607, 1048574, 8388480, 32767),
    "max_mr": (16777216, 262144, 4194301, 131070, 524287),
    "max_qp_rd_atom": (16, 126, 8, 32, 128),
    "max_msg_sz": (1 << 30, 1 << 30, (1 << 31) - 1, 1 << 31, 1 << 31),
    "inline": (828, 96, 101, 128, 512),
    "ud_inline": (512, 96, 101, 0, 512),
    "has_uc": (1, 0, 0, 0, 1),
    "has_ud": (1, 1, 1, 0, 1),
    "has_multicast": (1, 0, 1, 0, 1),
    "has_srq": (1, 1, 0, 1, 1),
    "has_atomics": (1, 0, 0, 0, 1),
    "has_windows": (1, 1, 0, 0, 1),
    "has_on_demand": (1, 0, 0, 0, 0),
    "has_extended_qp": (1, 1, 0, 0, 1),
    "has_extended_cq": (1, 0, 1, 0, 1),
    "has_resize_cq": (1, 1, 1, 0, 1),
}


def figures_of(adapter):
    if adapter == "portable":
        return {name: min(row[:len(HARDWARE)]) for name, row in FIGURES.items()}
    return {name: row[EVERY.index(adapter)] for name, row in FIGURES.items()}


def survey(host, *options):
    """Also checks that the device accepts what it reports, and no more."""
    host.options = list(options)
    program = host.run("habits", "survey", "largest")
    found = read_survey(program)
    assert {value for name, value in found.items() if name.startswith("largest_")} == {0}
    assert {value for name, value in found.items() if name.startswith("beyond_")} == {errno.EINVAL}
    assert found["granted_send_wr"] == found["granted_recv_wr"] == found["max_qp_wr"]
    assert found["granted_cqe"] == found["max_cqe"]
    assert found["granted_inline"] <= found["inline"]
    assert found["long_message"] == LOC_LEN_ERR
    for feature in ("srq", "atomics", "multicast", "windows", "on_demand"):
        assert found[f"reports_{feature}"] == found[f"has_{feature}"]
    return found, program.stderr


@pytest.mark.parametrize("adapter", EVERY)
def test_a_profile_reports_and_enforces_its_figures(host, adapter):
    found, log = survey(host, "--adapter", adapter)
    expected = figures_of(adapter)
    assert {name: found[name] for name in expected} == expected
    assert found["reports_xrc"] == found["reports_timestamps"] == (adapter == "mlx5")
    assert f"give 0 to {expected['max_sge']} ({adapter}'s max_sge)" in log
    assert (f"the adapter {adapter} has no SRQs" in log) == (not expected["has_srq"])


@pytest.mark.parametrize("profile", [[], ["--adapter", "mlx5"]], ids=["own", "mlx5"])
def test_limits_lower_sizes(host, profile):
    found, log = survey(host, "--limit", "inline=20,sge=3,wr=100,cqe=200,rd_atomic=2", *profile)
    names = ("inline", "ud_inline", "max_sge", "max_srq_sge", "max_qp_wr", "max_srq_wr", "max_cqe",
             "max_qp_rd_atom")
    assert [found[name] for name in names] == [20, 20, 3, 3, 100, 100, 200, 2]
    assert "cannot have max_send_wr 101; give 0 to 100 (--limit wr)" in log


def test_a_count_is_enforced_and_named(host):
    host.options = ["--adapter", "irdma"]
    program = host.run("habits", "qps")
    assert read_survey(program) == {"qps": 4092, "errno": errno.ENOMEM}
    assert "out of QP resources: 4092 of 4092 (irdma's max_qp) in use" in program.stderr
    assert "--limit" not in program.stderr


def test_memlock_holds_each_process_by_itself(host):
    host.up("--limit", "memlock=1M")
    first = host.start("habits", "memlock").wait_for("full")
    second = host.start("habits", "memlock").wait_for("full")
    for program in (first, second):
        program.type()
        assert "the process has locked 1 MiB of 1 MiB; raise --limit memlock" in \
            program.finish().stderr


def test_a_memlock_of_nothing_is_not_permitted(host):
    host.options = ["--limit", "memlock=0"]
    refused = host.run("habits", "survey", status=1)
    assert "cannot lock 4 KiB for this cq" in refused.stderr
    assert "Operation not permitted" in refused.stderr


def test_the_real_memlock_is_ignored(host):
    host.options = ["--adapter", "portable"]
    host.run("sh", "-c", "ulimit -l 0 && habits survey")


@pytest.mark.parametrize("adapter", [None, *EVERY], ids=lambda name: name or "own")
def test_habits_catch_bugs_and_pass_their_twins(pair, adapter):
    on_wire = pair[0] is not pair[1]
    if on_wire:
        add_address_without_device(pair[1])
    for host in set(pair):
        host.up("--limit", "mr=8", *(["--adapter", adapter] if adapter else []))
    for name, bug in BUGS.items():
        if bug.needs_wire and not on_wire:
            continue
        if adapter in bug.shows_on:
            buggy = play(pair, name, "buggy")
            assert buggy.status == CAUGHT and bug.line in buggy.stderr, str(buggy)
            twin = play(pair, name, "corrected")
            assert twin.status == 0, str(twin)
        elif adapter in bug.hides_on:
            buggy = play(pair, name, "buggy")
            assert buggy.status == 0, str(buggy)


def stock_programs(figures):
    """Each has a port of its own."""
    commands = [f"ib_{name} -F -n 50" for name in ("write_bw", "read_bw", "send_bw", "send_lat")]
    commands += ["ib_atomic_bw -F -n 50"] * figures["has_atomics"]
    commands += ["ibv_rc_pingpong -g 0 -c -n 50 -e"]
    commands += [f"ibv_{kind}_pingpong -g 0 -c -n 50" for kind in ("uc", "ud", "srq")
                 if figures[f"has_{kind}"]]
    for port, command in enumerate(commands, exchanges.PERFTEST_PORT):
        proof = exchanges.PERFTEST_ROW if command.startswith("ib_") else "50 iters in"
        yield exchanges.symmetric(f"{command} -p {port}", proof, tcp_port=port)


@pytest.mark.parametrize("adapter", EVERY)
def test_stock_programs_work_where_they_would(wire, adapter):
    for host in wire:
        host.up("--adapter", adapter)
    # First, while no neighbour is known.
    exchanges.rping(ipv6=EVERY.index(adapter) % 2).run(*wire)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda exchange: exchange.run(*wire), stock_programs(figures_of(adapter))))


def test_the_neighbour_beyond_a_router_is_the_router(routed):  # noqa: F811
    for host in routed:
        host.uroce("down")
        host.up("--adapter", "mlx5")
    for address in (routed[0].address, routed[0].address6):
        routed[1].run("cm_cases", "hop-limit", address, ROUTE_HOP_LIMIT)
    # Nobody has the address, but only the router could tell.
    assert play(routed, "connects_to_nobody", "buggy").status == 0


def test_a_bond_finds_its_neighbour_through_any_member(bed):
    server, client = hosts = routed_hosts(bed)
    server.admin("ip", "link", "set", "eth0", "arp", "off")
    for host in hosts:
        host.up(*bond_options(host), "--adapter", "mlx5")
    assert play((server, client), "addresses_nobody", "buggy", address="10.77.1.1").status == CAUGHT
    assert play((server, client), "addresses_nobody", "corrected", address="10.77.1.1").status == 0


def test_hosts_of_a_cluster_share_the_adapter(host):
    a, b = host.cluster("a,b", "--adapter", "mlx5")
    assert play((a, b), "never_signals", "buggy").status == CAUGHT
    assert play((a, b), "assumes_gid_3", "buggy").status == 0


def test_explain_prints_a_profile(host):
    text = host.uroce("explain", "QEDR").stdout
    assert re.search(r"max_sge +4\n", text) and re.search(r"max_ah +262,144 +uroce's own", text)
    assert "UC QPs, UD QPs" in text and "Running out of regions gives EINVAL." in text
    assert "removes its completions" not in text


def test_status_shows_the_adapter(host):
    host.up("--adapter", " BNG_RE\r\n", "--limit", "sge=30,inline=64,memlock=8M")
    text = host.uroce("status").stdout
    assert "  adapter: bnxt_re\n" in text
    assert "max_sge 6," in text and "max_inline_data 64," in text and "memlock 8 MiB" in text
    (device,) = host.status()["devices"]
    assert device["adapter"] == "bnxt_re"
    assert device["limits"] == {"wr": 4351, "sge": 6, "cqe": 8388607, "rd_atomic": 126,
                                "inline": 64, "memlock": 8 << 20}
    assert device["resources"]["qp"]["limit"] == 131073
    assert [gid["address"] for gid in device["gids"] if gid["index"] in (0, 3)] == ["127.0.0.1"] * 2
    refused = host.uroce("run", "--adapter", "mlx5", "--", "true", status=125)
    assert "with --adapter bnxt_re, but this asks for --adapter mlx5" in refused.stderr


def test_the_manual_has_the_current_tables(host):
    tables = host.uroce("explain", "--markdown", "adapters").stdout
    assert "| max_sge | 32 | 30 <sup>" in tables
    assert f"-->\n\n{tables}\n<!-- End" in (REPOSITORY / "docs/adapters.md").read_text(), \
        "paste `uroce explain --markdown adapters` into docs/adapters.md"
