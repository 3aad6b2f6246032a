"""`--sysfs`: other adapters, and trees that are not as they should be."""
import json
import os
import re
import subprocess

import pytest

from observing import eventually
from testbed import BUILD, REPOSITORY

IN_THE_GUEST = """
timeout 60 ibv_rc_pingpong -g 1 -n 10 >/dev/null &
timeout 30 sh -c 'until ss -Hltn | grep -q :18515; do sleep 0.1; done'
timeout 60 ibv_rc_pingpong -g 1 -n 10 127.0.0.1 >/dev/null
wait
cd $RXE_VM_OUT
cp /sys/class/infiniband/rxe0/ports/1/hw_counters/rdma_recvs .
$1 stat --sysfs /sys --all --json >stat.json
$1 stat --sysfs /sys >stat.txt
$1 explain --sysfs /sys >explain.txt
"""


@pytest.fixture
def tree(host):
    """Makes files below class/infiniband, and returns the tree's root."""
    root = host.folder / "sys"

    def fill(files):
        for name, content in files.items():
            path = root / "class/infiniband" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        return root

    return fill


def read(host, root, *options):
    report = json.loads(host.uroce("stat", "--sysfs", root, "--all", "--json", *options).stdout)
    return {device["name"]: device["counters"] for device in report["devices"]}


def test_an_adapter_with_known_and_unknown_names(host, tree):
    root = tree({"mlx5_0/ports/1/state": "1: DOWN\n",
                 "mlx5_0/ports/1/counters/port_xmit_data": "262144\n",
                 "mlx5_0/ports/1/counters/symbol_error": "3\n",
                 "mlx5_0/ports/1/hw_counters/lifespan": "10\n",
                 "mlx5_0/ports/1/hw_counters/widget_drops": "7\n",
                 "mlx5_0/hw_counters/widgets": "1234\n"})
    expected = {"port_xmit_data": 262144, "symbol_error": 3, "widget_drops": 7, "widgets": 1234}
    assert read(host, root) == read(host, root / "class/infiniband") == {"mlx5_0": expected}
    text = host.uroce("stat", "--sysfs", root).stdout
    assert re.search(r"port_xmit_data +1 MiB\n", text)
    assert re.search(r"other\n +widget_drops +7 +!\n +widgets +1,234\n", text)
    diagnosis = host.uroce("explain", "--sysfs", root).stdout
    for finding in ("mlx5_0 is down", "symbol_error is 3", "cable", "widget_drops is 7"):
        assert finding in diagnosis
    assert "widgets" not in diagnosis and "uroce link" not in diagnosis
    assert "Now on mlx5_0: 1,234" in host.uroce("explain", "--sysfs", root, "widgets").stdout


def test_files_that_hold_no_number_are_left_out(host, tree):
    junk = ["", "N/A (no PMA)\n", "-1\n", "12 monkeys\n", "1\n2\n", "1\0002", f"{1 << 64}\n",
            "0" * 5000]
    root = tree({"a/ports/1/hw_counters/good": " 5 \r\n",
                 "a/ports/1/hw_counters/folder/inside": "1\n",
                 **{f"a/ports/1/hw_counters/junk{i}": text for i, text in enumerate(junk)}})
    folder = root / "class/infiniband/a/ports/1/hw_counters"
    os.mkfifo(folder / "fifo")
    (folder / "loop").symlink_to("loop")
    (folder / "dangling").symlink_to("nowhere")
    assert read(host, root) == {"a": {"good": 5}}
    assert f"no number: {len(junk) + 4}\n" in host.uroce("stat", "--sysfs", root).stdout


def test_the_largest_value_stays_positive(host, tree):
    root = tree({"a/ports/1/hw_counters/tx_pkts": f"{2**64 - 1}\n"})
    assert read(host, root)["a"]["tx_pkts"] == pytest.approx(2**64)
    assert f"{2**64 - 1:,}" in host.uroce("stat", "--sysfs", root).stdout


def test_missing_directories_and_several_ports(host, tree):
    root = tree({"bare/node_type": "1: CA\n", "quiet/ports/1/state": "4: ACTIVE\n", "stray": "",
                 "dual/ports/1/counters/link_downed": "1\n",
                 "dual/ports/2/counters/link_downed": "2\n"})
    dual = {"dual/1": {"link_downed": 1}, "dual/2": {"link_downed": 2}}
    assert read(host, root) == {"bare": {}, "quiet": {}, **dual}
    assert read(host, root, "--device", "dual") == dual
    assert list(read(host, root, "--device", "dual/2")) == ["dual/2"]
    assert "bare: no counters" in host.uroce("explain", "--sysfs", root).stdout


@pytest.mark.parametrize("command", ["stat", "explain", "top"])
def test_a_tree_without_devices_is_an_error(host, command):
    assert "no RDMA device" in host.uroce(command, "--sysfs", host.folder, status=1).stderr
    assert "cannot open" in host.uroce(command, "--sysfs", host.folder / "absent", status=1).stderr


def test_odd_names_stay_text(host, tree):
    device, shown = 'a"\\\n\x1b%n\udcff', 'a"\\??%n?'
    root = tree({f"{device}/ports/1/hw_counters/{device}": "1\n",
                 f"{device}/ports/1/hw_counters/link_downed": "300\n",
                 f"{device}/ports/1/counters/link_downed": "255\n",
                 f"{device}/ports/1/counters/VL15_dropped": "2\n"})
    assert read(host, root) == {shown: {shown: 1, "link_downed": 300, "VL15_dropped": 2}}
    assert host.uroce("stat", "--sysfs", root).stdout.count(shown) == 2
    page = host.uroce("stat", "--sysfs", root, "--prometheus").stdout
    subprocess.run(["promtool", "check", "metrics"], input=page.encode(), check=True, timeout=30)
    assert r'uroce_other{device="a\"\\??%n?",name="a\"\\??%n?"} 1' in page


def test_uroces_own_tree_agrees_with_its_state(host):
    host.up()
    host.run("verbs_cases", "access_past_the_end_is_denied")
    root, own = host.status()["sysfs"], host.counters()
    assert own["res_rx_range_err"] > 0
    eventually(lambda: own.items() <= read(host, root)["uroce0"].items(), True)


def test_the_kernels_rxe(tmp_path):
    subprocess.run([REPOSITORY / "tools/rxe-vm", "-o", tmp_path, "sh", "-ec", IN_THE_GUEST, "sh",
                    "/run/rxe-vm/cwd/uroce"], cwd=BUILD / "bin", check=True, timeout=300)
    [device] = json.loads((tmp_path / "stat.json").read_text())["devices"]
    assert device["name"] == "rxe0" and "lifespan" not in device["counters"]
    assert device["counters"]["rdma_recvs"] == int((tmp_path / "rdma_recvs").read_text()) == 20
    text = (tmp_path / "stat.txt").read_text()
    assert re.search(r"port\n +rcvd_pkts", text) and "other" not in text
    assert (tmp_path / "explain.txt").read_text().startswith("rxe0")
