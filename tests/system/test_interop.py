"""uroce against the Linux kernel's rxe, as client and as server."""
from dataclasses import replace
from functools import partial

import pytest

import exchanges
from guest import Guest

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
