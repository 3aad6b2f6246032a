"""The devices' files, through every libc call and by every spelling."""
import re
from collections import Counter

import pytest

from testbed import wait_until

CLASS = "/sys/class/infiniband"
PORT = f"{CLASS}/uroce0/ports/1"
STATE = f"{PORT}/state"
PCI_ROOT = "/sys/devices/pci7572:00"
FUNCTION = f"{PCI_ROOT}/7572:00:00.0"
DEVICE = f"{FUNCTION}/infiniband/uroce0"
REAL_STATE = f"{DEVICE}/ports/1/state"
LINKS = {"to_sys": "/sys", "to_class": "/sys/class", "ib": CLASS, "first": "ib/uroce0/ports/1",
         "to_state": STATE, "to_dev": "/dev", "nodes": "/dev/infiniband",
         "verbs": "nodes/uverbs0", "loop": "loop"}


@pytest.fixture(scope="module")
def device(session_testbed):
    host = session_testbed.host()
    host.up()
    for name, target in LINKS.items():
        (host.folder / name).symlink_to(target)
    yield host
    session_testbed.close_hosts()


def run_in(host, folder, *argv, status=0):
    return host.run("sh", "-c", 'cd "$0" && exec "$@"', folder, *argv, status=status)


def lines(host, *argv):
    return sorted(host.run(*argv).stdout.splitlines())


@pytest.mark.parametrize("kind, canonical, folder, spelling", [
    ("file", REAL_STATE, "/", STATE),
    ("file", REAL_STATE, "/", "//sys//class/./infiniband//uroce0/ports/1/gids/../state"),
    ("file", REAL_STATE, "/", f"/usr/../..{STATE}"),
    ("file", REAL_STATE, "/", f"/sys/class/net/lo/../../../..{STATE[4:]}"),
    ("file", REAL_STATE, "/", f"{CLASS}_verbs/../infiniband/uroce0/ports/1/state"),
    ("file", REAL_STATE, "/sys", STATE[5:]),
    ("file", REAL_STATE, "/sys/class/net", "../infiniband/uroce0/ports/1/state"),
    ("file", REAL_STATE, PORT, "state"),
    ("file", REAL_STATE, "/dev/infiniband", f"../..{STATE}"),
    ("file", REAL_STATE, ".", f"to_sys{STATE[4:]}"),
    ("file", REAL_STATE, ".", "ib/uroce0/ports/1/state"),
    ("file", REAL_STATE, ".", "first/state"),
    ("file", REAL_STATE, ".", "to_state"),
    ("file", REAL_STATE, "/", REAL_STATE),
    ("file", REAL_STATE, "/sys/devices", REAL_STATE[13:]),
    ("file", REAL_STATE, "/", f"{CLASS}_verbs/uverbs0/device/infiniband/uroce0/ports/1/state"),
    ("file", f"{FUNCTION}/numa_node", "/", f"{CLASS}/uroce0/device/numa_node"),
    ("file", f"{FUNCTION}/infiniband_verbs/uverbs0/dev", CLASS,
     "uroce0/device/infiniband_verbs/uverbs0/dev"),
    ("file", "/sys/class/misc/rdma_cm/dev", "/sys/class/misc", "rdma_cm/dev"),
    ("file", "/sys/devices/virtual/net/lo/mtu", CLASS, "../../devices/virtual/net/lo/mtu"),
    ("node", "/dev/infiniband/uverbs0", "/dev", "infiniband//uverbs0"),
    ("node", "/dev/infiniband/uverbs0", ".", "verbs"),
    ("node", "/dev/infiniband/umad0", "/dev/infiniband", "umad0"),
    ("node", "/dev/infiniband/rdma_cm", ".", "to_dev/infiniband/rdma_cm"),
    ("directory", CLASS, "/", f"{CLASS}//"),
    ("directory", CLASS, "/sys/class", "infiniband/."),
    ("directory", CLASS, CLASS, "."),
    ("directory", f"{FUNCTION}/infiniband", PORT, "../../.."),
    ("directory", DEVICE, "/", f"{CLASS}/uroce0"),
    ("directory", FUNCTION, "/", f"{CLASS}/uroce0/../.."),
    ("directory", FUNCTION, "/", f"{CLASS}_mad/umad0/device"),
    ("directory", FUNCTION, "/", "/sys/bus/pci/devices/7572:00:00.0"),
    ("directory", PCI_ROOT, "/sys/bus/pci/devices", "7572:00:00.0/.."),
    ("directory", "/sys/devices", FUNCTION, "../.."),
    ("directory", CLASS, ".", "to_class/infiniband"),
    ("directory", CLASS, ".", "ib"),
    ("directory", CLASS, ".", "ib/"),
    ("directory", f"{DEVICE}/ports", ".", "first/.."),
    ("directory", "/sys", CLASS, "../.."),
])
def test_spelling(device, kind, canonical, folder, spelling):
    run_in(device, folder, "path_cases", kind, canonical, spelling)


@pytest.mark.parametrize("path, error", [
    (f"{STATE}/", "Not a directory"),
    (f"{STATE}/../state", "Not a directory"),
    ("/dev/infiniband/uverbs0/", "Not a directory"),
    (f"{CLASS}/absent/../uroce0/node_guid", "No such file"),
    (f"/absent/..{STATE}", "No such file"),
    ("/dev/infiniband/uverbs7", "No such file"),
    ("loop/class/infiniband", "Too many levels"),
    (f"{CLASS}/{'x/' * 2030}", "No such file|too long"),
])
def test_a_wrong_path_fails_as_on_linux(device, path, error):
    assert re.search(error, device.run("stat", path, status=1).stderr)


def test_every_file_is_found_through_a_link_to_its_folder(device):
    script = """if True:
        import os, sys
        for top in sys.argv[1:]:
            for folder, folders, files in os.walk(top):
                os.symlink(folder, "link.d")
                print(*(os.lstat(f"link.d/{name}").st_ino for name in folders + files
                        if not folder.endswith("/net")))
                os.unlink("link.d")"""
    tops = [CLASS, f"{CLASS}_verbs", f"{CLASS}_mad", "/sys/class/misc/rdma_cm", "/dev/infiniband",
            PCI_ROOT]
    assert len(device.run("python3", "-c", script, *tops).stdout.split()) > 300


def test_a_foreign_folder_of_the_same_name_is_left_alone(device):
    device.run("sh", "-ec", "mkdir -p class/infiniband; echo mine >class/infiniband/uverbs0")
    assert device.run("cat", "class/infiniband/uverbs0").stdout == "mine\n"
    assert device.run("find", "class", "-type", "f").stdout == "class/infiniband/uverbs0\n"


@pytest.mark.parametrize("way", ["readdir", "readdir_r", "scandir"])
@pytest.mark.parametrize("folder, added", [
    ("/dev", {"infiniband"}),
    ("to_class", {"infiniband", "infiniband_mad", "infiniband_verbs"}),
    ("/sys/class/misc/", {"rdma_cm"}),
    ("/sys/devices", {"pci7572:00"}),
    ("/sys/bus/pci/devices", {"7572:00:00.0"}),
    ("/sys", set()),
])
def test_parents_list_our_folders(device, way, folder, added):
    real = device.spawn("ls", "-a", f"{folder}/").finish().stdout.split()
    assert lines(device, "path_cases", way, folder) == sorted({*real, *added})


@pytest.mark.parametrize("pattern, found", [
    ("/sys/*/infini*d/*/ports/?/state", STATE),
    ("/de?/infiniban[d]", "/dev/infiniband/"),
    ("ib/*", "ib/uroce0/"),
])
def test_glob(device, pattern, found):
    assert lines(device, "path_cases", "glob", pattern) == [found]


@pytest.mark.parametrize("way", ["nftw", "nftw-depth", "fts", "fts-children"])
@pytest.mark.parametrize("top, entry", [
    ("/sys/class", f"2 l {CLASS}/uroce0"),
    ("/sys/devices", f"7 f {REAL_STATE}"),
    ("/sys//class/infiniband", "1 l /sys//class/infiniband/uroce0"),
    (f"{CLASS}/uroce0/ports", f"2 f {STATE}"),
    ("/sys/bus/pci", "2 l /sys/bus/pci/devices/7572:00:00.0"),
    ("nodes/.", "1 c nodes/./uverbs0"),
    ("first/gids", "1 f first/gids/0"),
])
def test_walks_agree_with_find(device, way, top, entry):
    expected = lines(device, "find", top, "-printf", r"%d %y %p\n")
    assert entry in expected
    assert lines(device, "path_cases", way, top) == expected


def test_walks_follow_links(device):
    assert "nodes/rdma_cm" in lines(device, "path_cases", "ftw", "nodes")
    assert "1 c nodes/rdma_cm" in lines(device, "path_cases", "fts-logical", "nodes")


def test_find_knows_the_nodes_for_devices(device):
    assert lines(device, "find", "/dev/infiniband", "-type", "c", "-printf", r"%f\n") == [
        "rdma_cm", "umad0", "uverbs0"]


def test_a_walk_of_the_state_directory_stays_in_it(device):
    walk = ["find", CLASS, device.state / "sys"]
    physical = device.spawn("find", device.state / "sys").finish().stdout
    assert device.run(*walk).stdout.endswith(physical)


def test_foreign_paths_cost_no_system_call(device):
    def calls(start, rounds):
        script = f"""if True:
            import os
            for _ in range({rounds}):
                os.stat("/usr/../usr/bin"), os.listdir("/usr"), open("/etc/passwd").close()
                os.access("/usr/include/absent.h", 0), os.access("../absent/state.py", 0)"""
        trace = start("strace", "/usr/bin/python3", "-S", "-c", script).finish().stderr
        return Counter(re.findall(r"(?m)^(\w*(?:stat|link|open|access|cwd)\w*)\(", trace))

    plain, wrapped = (calls(start, 20) - calls(start, 1) for start in (device.spawn, device.start))
    assert wrapped == plain and plain.total() > 100


@pytest.mark.parametrize("attribute, value", [("types", "RoCE v2\n"), ("ndevs", "lo\n")])
@pytest.mark.parametrize("reader", ["cat", "sed -n p", "cat <"])
def test_an_empty_gid_slot_has_no_attributes(device, attribute, value, reader):
    folder = f"{PORT}/gid_attrs/{attribute}"
    assert run_in(device, folder, "sh", "-c", f"{reader} 0").stdout == value
    empty = run_in(device, folder, "sh", "-c", f"{reader} 63", status=None)
    assert empty.status and not empty.stdout and "Invalid argument" in empty.stderr


@pytest.mark.parametrize("writer", [
    "bash -c 'echo 10s >lifespan'",
    "echo 10s >lifespan",
    "echo 10s | tee lifespan >/dev/null",
])
def test_a_bad_lifespan_gets_a_message(device, writer):
    script = f"printf ' 7\\r\\n' >lifespan; cat lifespan; {writer}; cat lifespan; echo 0 >lifespan"
    program = run_in(device, f"{PORT}/hw_counters", "sh", "-c", script)
    assert program.stdout.split() == ["7", "7"]
    assert re.search(r"lifespan cannot be '10s'.*0 to 10000 milliseconds", program.stderr)


def test_a_gid_slot_loses_its_attributes_with_its_address(host):
    def types():
        return host.run("grep", "-rs", "RoCE", f"{PORT}/gid_attrs/types", status=2).stdout

    host.up()
    before = types()
    host.admin("ip", "address", "add", "10.77.9.1/32", "dev", "lo")
    wait_until(lambda: types().count("\n") == before.count("\n") + 1, "a new type")
    host.admin("ip", "address", "del", "10.77.9.1/32", "dev", "lo")
    wait_until(lambda: types() == before, "an empty slot")
