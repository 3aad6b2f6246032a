"""uroce against the Linux kernel's rxe, as client and as server."""
import errno
import shutil
from dataclasses import replace
from functools import partial

import pytest

import exchanges
from guest import Guest
from habits import BUGS, CAUGHT, play, read_survey
from test_newest import prefix, use_prefix  # noqa: F401
from testbed import BUILD
from two_ends import run_two_ends

ROLES = pytest.mark.parametrize("role", ["client", "server"])
VERBS_PROGRAMS = {
    **{f"{kind}_pingpong": partial(exchanges.pingpong, kind) for kind in ("rc", "uc", "ud")},
    **{name: partial(exchanges.perftest, name)
       for name in ("ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_atomic_bw")},
}


@pytest.fixture(scope="module")
def machines(session_testbed):
    try:
        host = session_testbed.host()
        for program in ("habits", "two_ends"):
            shutil.copy(BUILD / "programs" / program, host.folder)  # the guest's working directory
        guest = Guest(host)
        host.up("--netdev", "eth0")
        yield host, guest
    finally:
        session_testbed.close_hosts()


@ROLES
@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_rping(machines, role, ipv6):
    host, guest = machines
    exchanges.rping(ipv6).run(*((host, guest) if role == "server" else (guest, host)))


@ROLES
@pytest.mark.parametrize("name", VERBS_PROGRAMS)
def test_verbs_program(machines, role, name):
    host, guest = machines
    ours, theirs = VERBS_PROGRAMS[name](), VERBS_PROGRAMS[name](guest.ipv4_gid)
    if role == "server":
        replace(ours, client=theirs.client).run(host, guest)
    else:
        replace(ours, server=theirs.server).run(guest, host)


def test_the_rxe_profile_has_the_figures_of_rxe(machines):
    host, guest = machines
    imitator = host.testbed.host()
    imitator.options = ["--adapter", "rxe"]
    ours = read_survey(imitator.run("habits", "survey"))
    theirs = read_survey(guest.start("./habits", "survey").finish())
    # rxe reports this limit, but does not check it.
    assert ours == {**theirs, "beyond_dest_rd_atomic": errno.EINVAL}


# One for each habit that a short program shows. test_adapters.py holds the profile to the same.
@pytest.mark.parametrize("name", [
    "never_signals", "drains_after_destroy", "drains_after_reset", "trusts_failed_opcode",
    "sleeps_after_arming", "connects_to_nobody", "expects_one_bind_error", "assumes_mtu",
    "trusts_local_error", "counts_datagrams", "assumes_gid_1"])
def test_rxe_has_the_habits_of_its_profile(machines, name):
    _, guest = machines
    if name == "expects_one_bind_error":
        guest.start("ip", "address", "add", "10.78.0.1/32", "dev", "lo").finish()
    buggy = play((guest, guest), name, "buggy", "./habits")
    assert (buggy.status == CAUGHT) == ("rxe" in BUGS[name].shows_on), str(buggy)


def restart(host, *options):
    host.uroce("down")
    host.options = ["--netdev", "eth0", *options]
    host.up()


def test_flush(machines, prefix):  # noqa: F811
    host, guest = machines
    use_prefix(host, prefix)
    newest = {"LD_LIBRARY_PATH": f"{prefix}/lib"}
    run_two_ends((host, guest), "flush", env=newest)
    assert host.counters()["rx_flush_requests"] == 2
    # rxe takes a FLUSH only with its own kind of ICRC.
    restart(host, "--adapter", "rxe")
    try:
        run_two_ends((guest, host), "flush", env=newest, gid=1)
    finally:
        restart(host)
