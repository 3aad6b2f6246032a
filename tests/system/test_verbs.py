"""Every case of tests/programs/verbs_cases, on the local device."""
import subprocess

import pytest

from testbed import BUILD
from transfers import gid_index

CASES = subprocess.run([BUILD / "programs" / "verbs_cases", "--list"], capture_output=True,
                       text=True, check=True, timeout=20).stdout.split()


@pytest.fixture(scope="module")
def device(session_testbed):
    """One device for all cases, which also shows that none of them harms it."""
    host = session_testbed.host()
    host.up()
    yield host
    session_testbed.close_hosts()


@pytest.mark.parametrize("case", CASES)
def test_case(device, case):
    # A case that executes another reports twice.
    assert set(device.run("verbs_cases", case).stdout.splitlines()) == {"passed"}


@pytest.mark.parametrize("case", ["grh_holds_the_ip_header", "ud_completion_tells_the_ip_version",
                                  "reply_address_comes_from_the_completion",
                                  "query_returns_what_was_set"])
def test_case_on_ipv6(device, case):
    gid = gid_index(device, device.address6)
    assert device.run("verbs_cases", "--gid", gid, case).stdout == "passed\n"


@pytest.mark.parametrize("case", ["ah_without_grh_is_refused", "qp_path_without_grh_is_refused"])
def test_address_without_grh_gets_a_hint(device, case):
    assert "GID index" in device.run("verbs_cases", case).stderr


def test_lost_memory_is_counted(device):
    before = device.counters()
    device.run("verbs_cases", "protected_memory_gives_error_completions")
    after = device.counters()
    for name in ("local_protection_err", "res_rx_pci_err", "res_tx_pci_err"):
        assert after[name] > before[name], name


@pytest.mark.parametrize("case", ["qp_creation_recovers_from_a_full_table",
                                  "message_is_acknowledged_however_its_receiver_leaves"])
def test_case_on_a_device_with_a_socket(bed, case):
    assert bed.wire_pair()[0].run("verbs_cases", case).stdout == "passed\n"
