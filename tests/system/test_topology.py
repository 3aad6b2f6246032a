"""Where the devices lie in the machine's topology."""
from pathlib import Path
from xml.etree import ElementTree

CLASS = "/sys/class/infiniband"
LSTOPO = ("lstopo-no-graphics", "--whole-io", "--of", "xml")


def objects(lstopo):
    keys = ("type", "name", "os_index", "pci_busid")
    return [tuple(found.get(key) for key in keys)
            for found in ElementTree.fromstring(lstopo.stdout).iter("object")]


def test_lstopo_lists_the_device_and_all_that_it_listed_before(host):
    before = objects(host.spawn(*LSTOPO).finish())
    lstopo = host.run(*LSTOPO)
    after = objects(lstopo)
    after.remove(("OSDev", "uroce0", None, None))
    assert after == before and not lstopo.stderr
    assert host.run("cat", f"{CLASS}/uroce0/node_guid").stdout.strip() in lstopo.stdout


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
        assert host.run("ls", f"{device}/device/net").stdout == f"eth{number}\n"


def test_the_device_is_found_where_sys_is_not_mounted(host):
    host.admin("mount", "-t", "tmpfs", "none", "/sys")
    assert host.run("cat", f"{CLASS}/uroce0/ports/1/state").stdout == "4: ACTIVE\n"
    assert "PORT_ACTIVE" in host.run("ibv_devinfo").stdout


def test_nothing_of_the_tree_outlasts_the_devices(host):
    host.up()
    assert (host.state / "sys/devices").is_dir()
    host.uroce("down")
    assert not (host.state / "sys").exists()
