"""A seeded workload has the same outcome with every shortcut on as with every one off."""
import pytest

from scenarios import play
from topologies import LINKS

ACK_BYTES = 20 + 8 + 12 + 4 + 4  # IPv4, UDP, BTH, AETH and ICRC
# An odd seed posts through ibv_wr_*().
WORKLOADS = [("rc", "lockstep", 1), ("rc", "pipelined", 2), ("rc", "pipelined", 3),
             ("rc", "watched", 4), ("uc", "lockstep", 6), ("uc", "pipelined", 5),
             ("uc", "watched", 7), ("ud", "lockstep", 9), ("ud", "pipelined", 8)]


def outcome(bed, link, shortcuts, **settings):
    """What each end printed, and each host's counters, from devices that have done nothing else."""
    hosts = bed.wire_pair() if link == "wire" else [bed.host()]
    for host in hosts:
        host.env["UROCE_SHORTCUTS"] = shortcuts
        host.up()
    lines = play(hosts[-1], "workload", peers=hosts[0], **settings).lines
    records = [[line for line in lines if line.startswith(end)]
               for end in ("requester", "responder")]
    return records, [host.counters() for host in hosts]


def net_of_acks(counters):
    """One ACK covers all that has arrived, so their number depends on timing: in a pipeline, and
    on the wire, where one message takes several batches. This takes them out of every total."""
    net = dict(counters)
    for name in counters:
        if name.endswith("_bytes"):
            net[name] -= ACK_BYTES * net.pop(name.removesuffix("bytes") + "pkts")
    return net


@LINKS
@pytest.mark.parametrize("kind, pace, seed", WORKLOADS)
def test_shortcuts_change_nothing(bed, link, kind, pace, seed):
    (records, counters), (plain_records, plain_counters) = (
        outcome(bed, link, shortcuts, type=kind, pace=pace, seed=seed)
        for shortcuts in ("on", "off"))
    for fast, plain in zip(records, plain_records):
        assert len(fast) > 20 and fast == plain
    for fast, plain in zip(counters, plain_counters):
        assert fast["rx_pkts"] + fast["tx_pkts"] > 100
        if kind == "rc" and (pace == "pipelined" or link == "wire" and pace == "lockstep"):
            fast, plain = net_of_acks(fast), net_of_acks(plain)
        assert fast == plain
