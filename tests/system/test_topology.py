"""Where the devices lie in the machine's topology."""
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

CLASS = "/sys/class/infiniband"
LSTOPO = ("lstopo-no-graphics", "--whole-io", "--of", "xml")


def objects(lstopo):
    keys = ("type", "name", "os_index", "pci_busid")
    return [tuple(found.get(key) for key in keys)
            for found in ElementTree.fromstring(lstopo.stdout).iter("object")]


@pytest.mark.parametrize("scanner", ["pci", "-pci"], ids=["libpciaccess", "sysfs"])
def test_lstopo_lists_the_device_and_all_that_it_listed_before(host, scanner):
    env = {"HWLOC_COMPONENTS": scanner}
    before = Counter(objects(host.spawn(*LSTOPO, env=env).finish()))
    lstopo = host.run(*LSTOPO, env=env)
    added = [("Bridge", None, None, None), ("PCIDev", None, None, "7572:00:00.0"),
             ("OSDev", "uroce0", None, None)]
    assert Counter(objects(lstopo)) == before + Counter(added)
    function = ElementTree.fromstring(lstopo.stdout).find(".//*[@pci_busid='7572:00:00.0']")
    assert function.find("object").get("name") == "uroce0"
    assert host.run("cat", f"{CLASS}/uroce0/node_guid").stdout.strip() in lstopo.stdout


def test_lspci_lists_the_function(host):
    before = host.spawn("lspci", "-Dnv").finish()
    after = host.run("lspci", "-Dnv")
    assert after.stdout.startswith(before.stdout + "7572:00:00.0 0200: 7572:0001 (rev 01)\n")
    assert after.stderr == before.stderr


def test_each_device_has_an_address_and_a_numa_node(bed):
    host, peer = bed.wire_pair()
    bed.cable(host, peer, name="eth1", subnet=1)
    host.up("--netdev", "eth1")
    node = "0" if Path("/sys/devices/system/node/node0").exists() else "-1"
    for number in range(2):
        address, device = f"7572:0{number}:00.0", f"{CLASS}/uroce{number}"
        link = host.run("readlink", device).stdout
        assert link == f"../../devices/pci7572:00/{address}/infiniband/uroce{number}\n"
        files = host.run("cat", f"{device}/device/uevent", f"{device}/device/numa_node").stdout
        assert files.split() == [f"PCI_SLOT_NAME={address}", node]
        assert host.run("ls", f"/sys/bus/pci/devices/{address}/net").stdout == f"eth{number}\n"


def test_the_device_is_found_where_sys_is_not_mounted(host):
    host.admin("mount", "-t", "tmpfs", "none", "/sys")
    assert host.run("cat", f"{CLASS}/uroce0/ports/1/state").stdout == "4: ACTIVE\n"
    assert "PORT_ACTIVE" in host.run("ibv_devinfo").stdout


def test_an_mpi_rank_is_not_told_the_address(host):
    script = """if True:
        import ctypes, sys
        realpath = ctypes.CDLL(None).realpath
        realpath.restype = ctypes.c_char_p
        print(realpath(sys.argv[1].encode(), None).decode(), end="")"""
    path = f"{CLASS}/uroce0/device"
    assert host.run("python3", "-c", script, path).stdout.endswith("/7572:00:00.0")
    assert host.run("python3", "-c", script, path, env={"PMI_RANK": "0"}).stdout == path


def test_nothing_of_the_tree_outlasts_the_devices(host):
    host.up()
    assert (host.state / "sys/devices").is_dir()
    host.uroce("down")
    assert not (host.state / "sys").exists()
