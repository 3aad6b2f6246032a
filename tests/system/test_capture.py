"""`uroce capture` records, without root, the packets that a cable would have carried."""
import re
import signal

import pytest
from scapy.contrib.roce import BTH
from scapy.utils import rdpcap

import exchanges
from observing import eventually
from puppets import MTU, UD, Op, connect, start_puppets
from sniffing import decode
from transfers import transfer

WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, READ_REQUEST = 0x06, 0x07, 0x08, 0x0c
RESPONSE_FIRST, RESPONSE_MIDDLE, RESPONSE_LAST, ACKNOWLEDGE = 0x0d, 0x0e, 0x0f, 0x11


class Capture:
    def __init__(self, host, *options, pipe=False):
        self.path = host.folder / "capture.pcap"
        command = ["sh", "-c", 'exec uroce capture - >"$0"', self.path] if pipe \
            else ["uroce", "capture", *options, self.path]
        self.program = host.spawn(*command).wait_for("capturing")

    def stop(self, number=signal.SIGINT):
        """Returns how many packets it says that it captured, and left out."""
        self.program.signal(number)
        summary = re.search(r"(\d+) packets captured, (\d+) left out", self.program.finish().stderr)
        return int(summary[1]), int(summary[2])


@pytest.mark.parametrize("pipe, number", [(False, signal.SIGINT), (True, signal.SIGTERM)],
                         ids=["file", "stream"])
def test_known_messages_appear_packet_by_packet(pair, pipe, number):
    a, b = connect(*start_puppets(pair))
    capture = Capture(b.host, pipe=pipe)
    a.perform(Op.WRITE, 4 * MTU)
    a.perform(Op.READ, 3 * MTU)
    assert capture.stop(number) == (9, 0)
    packets = decode(capture.path, "infiniband.bth.opcode", "infiniband.bth.psn",
                     "infiniband.bth.destqp")
    assert [(int(opcode), int(psn) - a.made.psn, int(qpn, 0)) for opcode, psn, qpn in packets] == [
        (WRITE_FIRST, 0, b.qpn), (WRITE_MIDDLE, 1, b.qpn), (WRITE_MIDDLE, 2, b.qpn),
        (WRITE_LAST, 3, b.qpn), (ACKNOWLEDGE, 3, a.qpn), (READ_REQUEST, 4, b.qpn),
        (RESPONSE_FIRST, 4, a.qpn), (RESPONSE_MIDDLE, 5, a.qpn), (RESPONSE_LAST, 6, a.qpn)]
    for frame in rdpcap(str(capture.path)):
        assert frame[BTH].compute_icrc(b"") == frame.original[-4:], frame.summary()


@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_same_host_capture_agrees_with_the_counters(host, ipv6):
    host.up()
    capture = Capture(host)
    transfer((host, host), "stream", "--bytes", "8M", "--size", "1M", ipv6=ipv6)
    counters = host.counters()
    assert capture.stop() == (counters["tx_pkts"], 0)
    packets = decode(capture.path, "frame.len", "_ws.malformed")
    lengths = [int(length) - 14 for length, _ in packets]
    assert (len(lengths), sum(lengths)) == (counters["tx_pkts"], counters["tx_bytes"])
    assert 4096 < max(lengths) < 4200
    assert not any(malformed for _, malformed in packets)


def test_connection_management_is_captured(pair):
    for host in set(pair):
        host.up()
    capture = Capture(pair[0])
    exchanges.rping().run(*pair)
    capture.stop()
    attributes = {int(value, 0) for value, in decode(capture.path, "infiniband.mad.attributeid")
                  if value}
    assert attributes >= {0x10, 0x13, 0x14, 0x15}  # REQ, REP, RTU and DREQ


def test_capture_shows_a_corrupted_packet(host):
    a, _ = connect(*start_puppets((host, host)), type=UD)
    capture = Capture(host)
    host.uroce("fault", "add", "corrupt,count=1")
    a.perform(Op.SEND)
    assert capture.stop() == (1, 0)
    frame, = rdpcap(str(capture.path))
    assert frame[BTH].compute_icrc(b"") != frame.original[-4:]


def test_stalled_capture_says_what_it_left_out(host):
    host.up()
    capture = Capture(host)
    capture.program.signal(signal.SIGSTOP)
    transfer((host, host), "stream", "--bytes", "32M")
    capture.program.signal(signal.SIGCONT)
    captured, left_out = capture.stop()
    assert left_out > 0 and captured + left_out == host.counters()["tx_pkts"]
    assert len(decode(capture.path, "frame.len")) == captured


def test_killed_capture_harms_neither_traffic_nor_the_next(host):
    a, _ = connect(*start_puppets((host, host)))
    Capture(host).program.kill()
    a.perform(Op.WRITE, 1 << 20, count=8)
    capture = Capture(host)
    a.perform(Op.WRITE)
    assert capture.stop() == (2, 0)


@pytest.mark.parametrize("name, count", [("uroce0", 2), ("uroce1", 0)])
def test_capture_of_one_device(bed, name, count):
    hosts = bed.wire_pair()
    bed.cable(*hosts, "eth1", 1)
    hosts[0].options += ["--netdev", "eth1"]
    a, b = connect(*start_puppets(hosts))
    capture = Capture(b.host, "--device", name)
    a.perform(Op.WRITE)
    eventually(lambda: b.host.counters()["tx_pkts"], 1)
    assert capture.stop() == (count, 0)


@pytest.mark.parametrize("arguments, word", [("--device uroce5 out.pcap", "uroce5"),
                                             ("missing/out.pcap", "missing/out.pcap")])
def test_bad_argument_is_named(host, arguments, word):
    host.up()
    refusal = host.uroce("capture", *arguments.split(), status=None)
    assert refusal.status in (1, 2) and word in refusal.stderr


def test_a_capture_that_waits_for_its_reader_can_be_stopped(host):
    host.up()
    host.spawn("mkfifo", "pipe").finish()
    capture = host.spawn("uroce", "capture", "pipe")
    capture.wait_until(lambda: host.status()["processes"], "the capture's start")
    capture.signal(signal.SIGTERM)
    capture.finish(-signal.SIGTERM, timeout=20)
