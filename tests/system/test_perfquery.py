"""The performance-management agent, asked by perfquery and from the wire."""
import struct
from collections import namedtuple
from contextlib import closing

import pytest

from observing import eventually
from puppets import UD, Op, Puppet, connect, start_puppets
from raw_peer import RawPeer
from readers import perfquery, sysfs
from test_newest import prefix, use_prefix  # noqa: F401

GET, SET, GET_RESPONSE = 0x01, 0x02, 0x81
CLASS_PORT_INFO, PORT_COUNTERS, PORT_COUNTERS_EXT = 0x01, 0x12, 0x1d
BAD_VERSION, BAD_METHOD, BAD_ATTRIBUTE, BAD_FIELD = 0x04, 0x08, 0x0c, 0x1c
EXTENDED_WIDTH = 1 << 9
PERFORMANCE_CLASS, UD_SEND_ONLY, GSI_QKEY = 0x04, 0x64, 0x80010000
MAD_HEADER = struct.Struct(">BBBBHHQHHI40x")
TRANSACTION = 0x1122334455667788
# A WRITE of 64 bytes and its ACK, in words of four octets. One host both sends and receives them.
WRITE_WORDS, ACK_WORDS = 31, 12
TRAFFIC = ("PortXmitPkts", "PortRcvPkts", "PortXmitData", "PortRcvData")

Reply = namedtuple("Reply", "status data")


@pytest.fixture
def writer(host):
    return connect(*start_puppets((host, host)))[0]


@pytest.fixture(params=["system", "newest"])
def query(request, host):
    """perfquery from either release of rdma-core."""
    program = "perfquery"
    if request.param == "newest":
        folder = request.getfixturevalue("prefix")
        use_prefix(host, folder)
        program = folder / "sbin/perfquery"
    return lambda *options: perfquery(host, *options, program=program)


def traffic(fields):
    return [fields[name] for name in TRAFFIC]


def after_writes(count):
    return [2 * count] * 2 + [count * (WRITE_WORDS + ACK_WORDS)] * 2


@pytest.mark.parametrize("options", [[], ["-x"]], ids=["narrow", "extended"])
def test_read_and_reset(host, query, writer, options):
    writer.perform(Op.WRITE, count=1)
    writer.perform(Op.WRITE, count=1)
    assert traffic(query(*options)) == after_writes(2)
    assert traffic(query(*options, "-r")) == after_writes(2)
    assert traffic(query(*options)) == after_writes(0)
    writer.perform(Op.WRITE)
    assert traffic(query(*options)) == after_writes(1)
    assert host.counters()["tx_pkts"] == sysfs(host, "hw_counters")["tx_pkts"] == 6


def test_reset_takes_only_the_selected_fields(host, writer):
    writer.perform(Op.WRITE)
    port_xmit_pkts = 1 << 14
    # The mask can only follow a LID, and a RoCE port answers to any.
    host.run("perfquery", "-R", 1, 1, hex(port_xmit_pkts))
    assert traffic(perfquery(host)) == [0, *after_writes(1)[1:]]


def test_errors_reach_their_fields_and_narrow_ones_saturate(host):
    a, b = connect(*start_puppets((host, host)), type=UD, depth=512)
    host.uroce("fault", "add", "corrupt,count=3")
    a.perform(Op.SEND, count=3)
    b.ask("destroy")
    a.perform(Op.SEND, count=300)
    eventually(lambda: host.counters()["rx_roce_discards"], 300)
    host.uroce("link", "uroce0", "down")
    a.perform(Op.SEND, count=2)
    host.uroce("link", "uroce0", "up")
    fields, files = perfquery(host), sysfs(host, "counters")
    for field, file, value in [("PortRcvErrors", "port_rcv_errors", 3),
                               ("PortRcvConstraintErrors", "port_rcv_constraint_errors", 255),
                               ("PortXmitDiscards", "port_xmit_discards", 2),
                               ("LinkDownedCounter", "link_downed", 1)]:
        assert fields[field] == files[file] == value, field
    perfquery(host, "-r")
    a.perform(Op.SEND)
    eventually(lambda: perfquery(host)["PortRcvConstraintErrors"], 1)


def test_unknown_attribute_fails_perfquery(host):
    refusal = host.run("perfquery", "--xmtsl", status=None)
    assert refusal.status != 0 and "PortXmitDataSL" in refusal.stdout + refusal.stderr


@pytest.fixture
def remote(wire):
    """A host with some traffic on its device, and a way to ask that device from the wire."""
    host, other = wire
    host.up()
    connect(Puppet(host), Puppet(host))[0].perform(Op.WRITE)
    with closing(RawPeer(other, host)) as peer:
        yield host, lambda *request, **details: ask(peer, *request, **details)


def ask(peer, method, attribute, port=1, select=0, version=1):
    header = MAD_HEADER.pack(1, PERFORMANCE_CLASS, version, method, 0, 0, TRANSACTION, attribute,
                             0, 0)
    deth = struct.pack(">II", GSI_QKEY, 1)
    peer.send(deth + header + struct.pack(">xBH188x", port, select), opcode=UD_SEND_ONLY, dqpn=1)
    mad = peer.receive()[12 + len(deth):]
    _, kind, _, answer, status, _, transaction, answered, _, _ = MAD_HEADER.unpack_from(mad)
    assert (len(mad), kind, transaction, answered) == \
        (256, PERFORMANCE_CLASS, TRANSACTION, attribute)
    assert answer in (GET_RESPONSE, method | 0x80)
    return Reply(status, mad[MAD_HEADER.size:])


def test_class_port_info_from_the_wire(remote):
    _, request = remote
    reply = request(GET, CLASS_PORT_INFO)
    assert (reply.status, *struct.unpack_from(">BBH", reply.data)) == (0, 1, 1, EXTENDED_WIDTH)


@pytest.mark.parametrize("attribute, layout", [(PORT_COUNTERS, ">24x4I"),
                                               (PORT_COUNTERS_EXT, ">8x4Q")],
                         ids=["narrow", "extended"])
def test_get_from_the_wire_is_answered_and_set_is_not(remote, attribute, layout):
    host, request = remote
    reply = request(GET, attribute)
    words, request_words = WRITE_WORDS + ACK_WORDS, (20 + 8 + 12 + 8 + 256 + 4) // 4
    assert reply.status == 0
    assert struct.unpack_from(layout, reply.data) == (words, words + request_words, 2, 3)
    assert request(SET, attribute, select=0xffff).status != 0
    eventually(lambda: [perfquery(host, *x)["PortXmitPkts"] for x in ([], ["-x"])], [4, 4])


def test_bad_requests_from_the_wire_get_their_status(remote):
    _, request = remote
    assert request(GET, 0x7777).status == BAD_ATTRIBUTE
    assert request(0x12, PORT_COUNTERS).status == BAD_METHOD
    assert request(GET, PORT_COUNTERS, port=2).status == BAD_FIELD
    assert request(GET, PORT_COUNTERS_EXT, port=2).status == BAD_FIELD
    assert request(GET, PORT_COUNTERS, version=9).status == BAD_VERSION
