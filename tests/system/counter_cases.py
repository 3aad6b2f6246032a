"""For every counter, something that provokes it, and all that must rise with it."""
import struct
from dataclasses import dataclass
from functools import partial

from observing import eventually, fired
from puppets import (LOCAL_WRITE, MTU, MTU_256, RC, REGION_BYTES, SMALL, UC, UD, Op, Qp, State,
                     Status)

BOTH_LINKS = ("shm", "wire")
HEADERS = 20 + 8 + 12 + 4  # IPv4, UDP, BTH and ICRC
RETH, AETH, ATOMIC_ETH, ATOMIC_ACK_ETH, DETH = 16, 4, 28, 8, 8
ACK = HEADERS + AETH
NAK_INVALID_REQUEST = 0x61
TRAFFIC = [f"{kind}_{unit}" for kind in ("tx", "rx", "rx_roce_only", "rx_roce_good")
           for unit in ("pkts", "bytes")]
MESSAGES = ["tx_send_req", "tx_write_req", "tx_read_req", "tx_atomic_req", "tx_read_resp",
            "rx_send_req", "rx_write_requests", "rx_read_requests", "rx_atomic_requests",
            "rx_read_resp", "rdma_sends", "rdma_recvs"]
CASES = {}


@dataclass(frozen=True)
class Case:
    provoke: object
    requester: dict
    responder: dict
    links: tuple


class AtLeast(int):
    """Once a path has lost a packet, a late ACK brings a probe, so repeats have no exact count."""


def add(name, provoke, requester=(), responder=(), links=BOTH_LINKS):
    CASES[name] = Case(provoke, dict(requester), dict(responder), links)


def case(*rises, **details):
    return lambda provoke: add(provoke.__name__, provoke, *rises, **details)


def once(*names):
    return dict.fromkeys(names, 1)


def failed(*names):
    return once("req_cqe_error", *names)


def sound(sent, received, **messages):
    """Every count of traffic and messages, given the sizes of the packets."""
    traffic = [len(sent), sum(sent), *[len(received), sum(received)] * 3]
    return {**dict(zip(TRAFFIC, traffic)), **dict.fromkeys(MESSAGES, 0), **messages}


def add_sound(name, opcode, length, requests, responses, requester, responder, qp_type=RC):
    def provoke(scene):
        a, b = scene.connect(type=qp_type)
        b.receive()
        a.perform(opcode, length)

    add(name, provoke, sound(requests, responses, **once(*requester)),
        sound(responses, requests, **once(*responder)))


SEND_COUNTS = ["tx_send_req", "rdma_sends"], ["rx_send_req", "rdma_recvs"]
add_sound("send", Op.SEND, 2 * MTU + 1, [HEADERS + MTU] * 2 + [HEADERS + 4], [ACK], *SEND_COUNTS)
add_sound("uc_send", Op.SEND, SMALL, [HEADERS + SMALL], [], *SEND_COUNTS, qp_type=UC)
add_sound("ud_send", Op.SEND, SMALL, [HEADERS + DETH + SMALL], [], *SEND_COUNTS, qp_type=UD)
add_sound("write", Op.WRITE, 4 * MTU, [HEADERS + RETH + MTU] + [HEADERS + MTU] * 3, [ACK],
          ["tx_write_req"], ["rx_write_requests"])
add_sound("write_with_immediate", Op.WRITE_IMM, SMALL, [HEADERS + RETH + 4 + SMALL], [ACK],
          ["tx_write_req"], ["rx_write_requests", "rdma_recvs"])
add_sound("read", Op.READ, 3 * MTU, [HEADERS + RETH], [ACK + MTU, HEADERS + MTU, ACK + MTU],
          ["tx_read_req", "rx_read_resp"], ["rx_read_requests", "tx_read_resp"])
add_sound("atomic", Op.FETCH_ADD, 8, [HEADERS + ATOMIC_ETH], [ACK + ATOMIC_ACK_ETH],
          ["tx_atomic_req"], ["rx_atomic_requests"])


@case(once("tx_read_req", "rx_read_resp"), once("rx_read_requests", "tx_read_resp"))
def long_read_is_one_message(scene):
    scene.connect()[0].perform(Op.READ, REGION_BYTES)


def under_fault(rule, opcode, length, scene, at="requester", expect=Status.SUCCESS, **options):
    a, b = scene.connect(**options)
    b.receive()
    scene.inject(a if at == "requester" else b, rule)
    a.perform(opcode, length, expect)


add("lost_last_packet", partial(under_fault, "drop,count=1", Op.WRITE, SMALL, timeout=17),
    {**once("local_ack_timeout_err", "recoverable_errors", "tx_write_req"), "tx_pkts": 2},
    once("rx_write_requests", "tx_pkts"))
add("lost_first_packet", partial(under_fault, "drop,count=1", Op.WRITE, 3 * MTU),
    {**once("packet_seq_err", "tx_write_req"), "recoverable_errors": AtLeast(1)},
    {**once("out_of_seq_request", "rx_write_requests"), "out_of_sequence": 2,
     "duplicate_request": AtLeast(0)})
add("lost_uc_packet", partial(under_fault, "drop,count=1", Op.WRITE, 4 * MTU, type=UC),
    {}, {"out_of_seq_request": 1, "out_of_sequence": 3, "rx_write_requests": 0})
add("lost_response",
    partial(under_fault, "drop,opcode=read-response,count=1", Op.READ, 3 * MTU, at="responder"),
    {**once("implied_nak_seq_err", "tx_read_req", "rx_read_resp"),
     "recoverable_errors": AtLeast(1)},
    {**once("rx_read_requests", "tx_read_resp"), "duplicate_request": AtLeast(1)})
add("everything_lost",
    partial(under_fault, "drop", Op.WRITE, SMALL, expect=Status.RETRY_EXC_ERR, timeout=12,
            retry_cnt=2),
    {**failed("max_retry_exceeded"), "local_ack_timeout_err": 2, "recoverable_errors": 2})
add("duplicate", partial(under_fault, "duplicate,count=1", Op.SEND, SMALL),
    {}, once("duplicate_request", "rx_send_req", "rdma_recvs"))
add("damaged_packet", partial(under_fault, "corrupt", Op.SEND, SMALL, type=UD),
    {}, {**once("rx_roce_errors", "rx_icrc_encapsulated", "rx_roce_only_pkts"), "rx_pkts": 0,
         "rx_roce_good_pkts": 0})
add("congestion_mark", partial(under_fault, "ecn,count=1", Op.WRITE, SMALL),
    once("rp_cnp_handled"), once("np_ecn_marked_roce_packets", "np_cnp_pkts"))

for kind, counter in {"qp-fatal": "unrecoverable_err", "cq-error": "res_cmp_err",
                      "cq-load": "res_cq_load_err", "srq-error": "res_srq_err",
                      "srq-load": "res_srq_load_err"}.items():
    def strike(scene, kind=kind):
        a, b = scene.connect({"srq": True})
        scene.inject(b, f"{kind},direction=rx,qp={b.qpn}")
        a.perform(Op.SEND, expect=Status.REM_OP_ERR)

    add(kind, strike, failed("remote_op_err"), once(counter))


@case({**failed("retry_rnr_exceeded_err"), "rnr_nak_retry_err": 3},
      {"out_of_buffer": 3, "send_rnr_err": 3})
def no_receive(scene):
    scene.connect(rnr_retry=2)[0].perform(Op.SEND, expect=Status.RNR_RETRY_EXC_ERR)


@case({}, {"out_of_buffer": 2})
def no_receive_for_datagrams(scene):
    scene.connect(type=UD)[0].perform(Op.SEND, count=2)


def aim_at(region):
    return {"target": region.address, "rkey": region.key}


BAD_TARGETS = {
    "invalid_rkey": lambda b: {"rkey": b.region.key ^ 1},
    "domain_err": lambda b: aim_at(b.puppet.register(foreign=True)),
    "no_perm": lambda b: aim_at(b.puppet.register(access=LOCAL_WRITE)),
    "range_err": lambda b: {"target": b.region.address + REGION_BYTES},
}


def denied(opcode, find_target, scene):
    a, b = scene.connect()
    a.perform(opcode, expect=Status.REM_ACCESS_ERR, **find_target(b))


def protected(opcode, scene):
    a, b = scene.connect()
    b.ask("protect", mr=b.region.mr)
    a.perform(opcode, expect=Status.REM_OP_ERR)


for operation, side in {Op.WRITE: "rx", Op.FETCH_ADD: "rx", Op.READ: "tx"}.items():
    for flaw, target in BAD_TARGETS.items():
        add(f"{operation.name.lower()}_{flaw}", partial(denied, operation, target),
            failed("req_remote_access_errors"),
            once(f"res_{side}_{flaw}", "resp_remote_access_errors"))
    add(f"{operation.name.lower()}_on_protected_memory", partial(protected, operation),
        failed("remote_op_err"), once(f"res_{side}_pci_err"))


@case(failed("req_remote_access_errors", "local_ack_timeout_err", "recoverable_errors"),
      once("res_invalid_dup_rkey", "resp_remote_access_errors", "duplicate_request"))
def region_gone_before_a_repeated_read(scene):
    a, b = scene.connect(timeout=18)
    scene.inject(b, "drop,opcode=read-response,count=1")
    a.post(Op.READ)
    eventually(lambda: fired(b.host), [1])
    b.ask("deregister", mr=b.region.mr)
    assert a.sent() == [Status.REM_ACCESS_ERR]


INVALID = failed("req_remote_invalid_request")


@case(INVALID, once("res_unsup_opcode"))
def operation_that_the_qp_disables(scene):
    scene.connect({"access": 0})[0].perform(Op.WRITE, expect=Status.REM_INV_REQ_ERR)


@case(INVALID, once("res_irrq_oflow"))
def more_reads_than_agreed(scene):
    scene.connect({"max_dest_rd_atomic": 0})[0].perform(Op.READ, expect=Status.REM_INV_REQ_ERR)


@case(INVALID, once("res_unaligned_atomic"))
def misaligned_atomic(scene):
    # The provider's classic call would refuse the address itself.
    a, b = scene.connect(extended=True)
    a.perform(Op.FETCH_ADD, expect=Status.REM_INV_REQ_ERR, target=b.region.address + 4)


def into_receive(opcode, status, scene, **receive):
    a, b = scene.connect()
    b.receive(**receive)
    a.perform(opcode, expect=status)


add("short_receive", partial(into_receive, Op.SEND, Status.REM_INV_REQ_ERR, length=SMALL - 1),
    INVALID, once("res_exceeds_wqe", "resp_local_length_error", "resp_cqe_error"))
add("invalidation_of_a_region", partial(into_receive, Op.SEND_INV, Status.REM_INV_REQ_ERR),
    INVALID, once("res_rem_inv_err", "resp_cqe_error"))
add("receive_with_a_bad_key", partial(into_receive, Op.SEND, Status.REM_OP_ERR, lkey=0xdead),
    failed("remote_op_err"), once("res_mem_err", "resp_cqe_error"))
add("receive_of_4_gib",
    partial(into_receive, Op.SEND, Status.REM_OP_ERR, length=1 << 31, entries=2),
    failed("remote_op_err"), once("res_wqe_format_err", "resp_cqe_error"))


@case(failed("remote_op_err"), once("res_cmp_err"))
def overrun_cq(scene):
    a, b = scene.connect({"cqe": 2})
    b.receive(count=b.made.cqe + 1)
    a.perform(Op.SEND, count=b.made.cqe)
    a.perform(Op.SEND, expect=Status.REM_OP_ERR)


@case(failed("bad_resp_err"))
def response_for_another_mtu(scene):
    a, b = scene.connect()
    a.ask("move", state=State.RESET)
    a.connect(b, mtu=MTU_256)
    a.perform(Op.READ, MTU, Status.BAD_RESP_ERR)


@case(failed("local_qp_op_err"))
def read_on_uc(scene):
    scene.connect(type=UC)[0].perform(Op.READ, expect=Status.LOC_QP_OP_ERR)


@case(failed("local_protection_err"))
def bad_local_key(scene):
    scene.connect()[0].perform(Op.WRITE, expect=Status.LOC_PROT_ERR, lkey=0xdead)


@case(failed("mem_mgmt_op_err"))
def local_invalidation_of_a_region(scene):
    a, _ = scene.connect(extended=True)
    a.perform(Op.LOCAL_INV, expect=Status.MW_BIND_ERR, rkey=a.region.key)


@case({"req_cqe_error": 2, "req_cqe_flush_error": 2, "rdma_sends": 2},
      {"resp_cqe_error": 3, "resp_cqe_flush_error": 3, "rdma_recvs": 0})
def flushes(scene):
    a, b = scene.connect()
    b.receive(count=3)
    for qp in (a, b):
        qp.ask("move", state=State.ERR)
    a.perform(Op.SEND, expect=Status.WR_FLUSH_ERR, count=2)


@case({}, {**once("rx_roce_discards", "rx_pkts"), "rx_roce_good_pkts": 0})
def datagram_for_a_qp_that_is_gone(scene):
    a, b = scene.connect(type=UD)
    b.ask("destroy")
    a.perform(Op.SEND)


@case({**once("link_downed", "tx_roce_discards"), "tx_pkts": 0})
def port_down(scene):
    a, _ = scene.connect(type=UD)
    a.host.uroce("link", "uroce0", "down")
    scene.afterwards(a.host.uroce, "link", "uroce0", "up")
    a.perform(Op.SEND)


@case({"tx_roce_errors": 1, "tx_pkts": 0}, links=("wire",))
def firewall(scene):
    a, _ = scene.connect(type=UD)
    a.host.admin("nft", "table ip wall { chain out { type filter hook output priority 0;"
                 "udp dport 4791 drop; }; }")
    scene.afterwards(a.host.admin, "nft", "delete table ip wall")
    a.perform(Op.SEND)


def raw_request(opcode, stated_length, payload, scene):
    qp = Qp(scene.responder)
    qp.aim(scene.raw.address, 0x77)
    reth = struct.pack(">QII", qp.region.address, qp.region.key, stated_length or 0)
    scene.raw.send((reth if stated_length else b"") + payload, opcode=opcode, dqpn=qp.qpn,
                   psn=qp.made.psn, ackreq=1)
    assert scene.raw.receive()[12] == NAK_INVALID_REQUEST


for counter, request in {"res_exceed_max": (0x0c, (1 << 31) + 1, b""),
                         "resp_local_length_error": (0x0a, 8, bytes(4)),
                         "res_opcode_err": (0x01, None, bytes(MTU)),
                         "res_unsup_opcode": (0x1f, None, b"")}.items():
    add(f"raw_{counter}", partial(raw_request, *request), {}, once(counter), links=("raw",))


@case({}, once("rp_cnp_ignored"), links=("raw",))
def cnp_for_a_datagram_qp(scene):
    qp = Qp(scene.responder, type=UD)
    qp.aim(scene.raw.address, 0x77)
    scene.raw.send(bytes(16), opcode=0x81, dqpn=qp.qpn, becn=1)


@case({"resize_cq_cnt": 2})
def resized_cq(scene):
    qp = Qp(scene.requester)
    for entries in (500, 1000):
        qp.ask("resize", cq=qp.made.send_cq, cqe=entries)


@case({"rereg_mr_cnt": 1}, links=("shm",))
def reregistered_region(scene):
    scene.requester.host.run("verbs_cases", "rereg_opens_a_region_to_peers")


@case({"page_prefetch": 1}, links=("shm",))
def prefetched_page(scene):
    scene.requester.host.run("verbs_cases", "prefetch_brings_in_the_pages_that_it_names")


@case(once("timestamp_cq_cnt", "resize_cq_cnt"), links=("shm",))
def cq_with_timestamps(scene):
    scene.requester.host.run("verbs_cases", "timestamps_tell_when_each_completion_was_made")


@case(once("moderate_cq_cnt"), links=("shm",))
def moderated_cq(scene):
    scene.requester.host.run("verbs_cases", "moderated_event_waits_for_its_period")


@case(once("rate_limit_cnt"), links=("shm",))
def limited_rate(scene):
    scene.requester.host.run("verbs_cases", "rate_limit_is_set_queried_and_lifted")


@case(once("set_ece_cnt"), links=("shm",))
def accepted_ece_option(scene):
    scene.requester.host.run("verbs_cases", "ece_accepts_only_the_options_that_exist")


def past_the_watermark(gauge, resource, details, scene):
    counters = scene.requester.host.counters()
    gap = counters[f"watermark_{gauge}"] - counters[f"active_{gauge}"]
    assert scene.requester.hoard(resource, gap + 1, **details) == (gap + 1, 0)
    scene.count_from_here()
    scene.requester.hoard(resource, 3, **details)


for gauge, (resource, details) in {
        **{f"{name}s": (name, {}) for name in ("pd", "ah", "qp", "srq", "cq", "mr", "mw")},
        "dmabuf_mrs": ("dmabuf_mr", {}),
        "rc_qps": ("qp", {"type": RC}), "ud_qps": ("qp", {"type": UD})}.items():
    add(f"more_{gauge}", partial(past_the_watermark, gauge, resource, details),
        {f"active_{gauge}": 3, f"watermark_{gauge}": 3})
