"""The distribution's own verbs programs, unchanged."""
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from exchanges import PERFTEST_PORT, symmetric

OPERATIONS = ["write", "read", "send", "atomic"]


def field(listing, name):
    found = re.search(rf"(?m)^\s*{name}:\s+(.*)$", listing)
    assert found, listing
    return found[1]


def run_perftest(pair, command, last_size, iterations, port=PERFTEST_PORT):
    row = rf"(?m)^ *{last_size} +{iterations} +\d"
    return symmetric(f"{command} -F -p {port}", row, tcp_port=port).run(*pair)


def test_discovery_tools_show_one_coherent_device(pair):
    host = pair[0]
    ((name, guid),) = re.findall(r"(?m)^\s+(\w+)\s+([0-9a-f]{16})$", host.run("ibv_devices").stdout)
    assert name == "uroce0"

    info = host.run("ibv_devinfo", "-v").stdout
    assert field(info, "hca_id") == name
    assert field(info, "node_guid").replace(":", "") == guid
    assert int(field(info, "vendor_id"), 16) not in (0, 0xffffff)
    assert field(info, "state") == "PORT_ACTIVE (4)"
    assert field(info, "link_layer") == "Ethernet"
    assert field(info, "active_mtu") == ("1024 (3)" if host.options else "4096 (5)")
    assert field(info, r"GID\[  0\]") == f"::ffff:{host.address}, RoCE v2"

    stat = host.run("ibstat").stdout
    assert f"CA '{name}'" in stat
    assert field(stat, "Node GUID") == f"0x{guid}"
    assert field(stat, "Firmware version") == field(info, "fw_ver")
    assert (field(stat, "State"), field(stat, "Physical state")) == ("Active", "LinkUp")

    (link,) = json.loads(host.run("rdma", "-j", "link").stdout)
    assert (link["ifname"], link["state"], link["physical_state"]) == (name, "ACTIVE", "LINK_UP")
    assert link["netdev"] == ("eth0" if host.options else "lo")


@pytest.mark.parametrize("program", ["rc_pingpong", "uc_pingpong", "ud_pingpong", "srq_pingpong",
                                     "rc_pingpong -e", "rc_pingpong -N"])
def test_pingpong(pair, program):
    exchange = symmetric(f"ibv_{program} -g 0 -c -n 200", "200 iters in", tcp_port=PERFTEST_PORT)
    assert "usec/iter" in exchange.run(*pair)


@pytest.mark.parametrize("measure", ["bw", "lat"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_perftest(pair, operation, measure):
    assert "uroce0" in run_perftest(pair, f"ib_{operation}_{measure} -n 50", r"\d+", 50)


@pytest.mark.parametrize("measure", ["bw", "lat"])
def test_perftest_at_every_size(pair, measure):
    # Together, because perftest spends a fifth of a second a size on timing the processor.
    for host in set(pair):
        host.up()
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run_perftest, pair, f"ib_{operation}_{measure} -a -n 5", 8 << 20, 5,
                            PERFTEST_PORT + number)
                for number, operation in enumerate(OPERATIONS[:3])]
    for run in runs:
        assert len(re.findall(r"(?m)^ *\d+ +5 ", run.result())) == 23


def test_perftest_on_64_qps(pair):
    output = run_perftest(pair, "ib_write_bw -q 64 -n 20", 65536, 64 * 20)
    assert output.count("remote address") == 64
