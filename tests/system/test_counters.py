"""Every counter rises by exactly what provokes it, and the error counters by nothing else."""
from contextlib import ExitStack, closing

import pytest

from counter_cases import CASES, MESSAGES, TRAFFIC, AtLeast
from observing import eventually
from puppets import Puppet, connect
from raw_peer import RawPeer
from two_ends import FLUSH_RISES

# Other drivers' names for the same events.
ALIASES = {
    "tx_roce_only_pkts": "tx_pkts", "tx_roce_only_bytes": "tx_bytes", "sent_pkts": "tx_pkts",
    "sent_bytes": "tx_bytes", "rcvd_pkts": "rx_pkts", "rcvd_bytes": "rx_bytes",
    "send_err": "tx_roce_errors", "completer_retry_err": "recoverable_errors",
    "rcvd_seq_err": "packet_seq_err", "rcvd_rnr_err": "rnr_nak_retry_err",
    "retry_exceeded_err": "max_retry_exceeded", "np_cnp_sent": "np_cnp_pkts",
    "req_transport_retries_exceeded": "max_retry_exceeded",
    "req_rnr_retries_exceeded": "retry_rnr_exceeded_err",
}


class Scene:
    """Two fresh processes, and the counters from which a case's rises are measured."""

    def __init__(self, hosts, cleanup):
        server, client = hosts
        self.afterwards = cleanup.callback
        self.responder = self._start(server)
        if client.state.exists():
            self.requester = self._start(client)
        else:
            self.raw = cleanup.enter_context(closing(RawPeer(client, server)))
        self._hosts = [host for host in hosts if host.state.exists()]
        self.count_from_here()

    def _start(self, host):
        puppet = Puppet(host)
        self.afterwards(puppet.exit)
        return puppet

    def count_from_here(self):
        self._before = {host: host.counters() for host in set(self._hosts)}

    def connect(self, responder_options=None, **options):
        return connect(self.requester, self.responder, responder_options, **options)

    def inject(self, qp, rule):
        qp.host.uroce("fault", "add", rule)
        self.afterwards(qp.host.uroce, "fault", "clear")

    def surprises(self, host, expected):
        """The rises that differ from those expected, as name: (rise, expected rise)."""
        found = {}
        for name, value in host.counters().items():
            event, rise = ALIASES.get(name, name), value - self._before[host][name]
            if event not in expected and is_incidental(event):
                continue
            wanted = expected.get(event, 0)
            if rise < wanted or (rise > wanted and not isinstance(wanted, AtLeast)):
                found[name] = rise, wanted
        return found


def is_incidental(name):
    """Whether nearly any case moves the counter, so that only those that name it are held to it."""
    return name in TRAFFIC or name in MESSAGES or name.startswith(("active_", "watermark_"))


def on_one_device(case):
    total = dict(case.requester)
    for name, rise in case.responder.items():
        total[name] = total[name] + rise if name in total else rise
    return total


@pytest.fixture(scope="module")
def networks(session_testbed):
    """A server's and a client's host for each link. The raw peer's host has no device."""
    try:
        local, wire, raw = session_testbed.host(), *(session_testbed.wire_pair() for _ in "ab")
        for host in (local, *wire, raw[0]):
            host.up()
        yield {"shm": (local, local), "wire": wire, "raw": raw}
    finally:
        session_testbed.close_hosts()


@pytest.mark.parametrize("name, link",
                         [(name, link) for name, case in CASES.items() for link in case.links])
def test_exact_rise(networks, name, link):
    case = CASES[name]
    server, client = networks[link]
    expected = {"shm": {server: on_one_device(case)}, "raw": {server: case.responder},
                "wire": {server: case.responder, client: case.requester}}[link]
    for host in expected:
        eventually(lambda: host.counters()["active_pds"], 0)
    with ExitStack() as cleanup:
        scene = Scene(networks[link], cleanup)
        case.provoke(scene)
        for host, rises in expected.items():
            eventually(lambda: scene.surprises(host, rises), {}, timeout=5)


def test_every_counter_has_a_case(networks):
    provoked = {name for case in CASES.values() for rises in (case.requester, case.responder)
                for name, rise in rises.items() if rise}
    # FLUSH needs the newest libibverbs, so test_extensions.py provokes these.
    provoked |= {name for rises in FLUSH_RISES.values() for name in rises}
    provoked |= {alias for alias, name in ALIASES.items() if name in provoked}
    assert set(networks["shm"][0].counters()) == provoked


@pytest.mark.parametrize("name", ["res_cq_load_err", "res_srq_load_err"])
def test_counter_without_a_true_source_says_so(networks, name):
    text = networks["shm"][0].uroce("explain", name).stdout
    assert "only with the injected" in " ".join(text.split())
