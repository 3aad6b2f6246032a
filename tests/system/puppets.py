"""Steering tests/programs/puppet, a verbs program that does one thing at a time."""
import time
from collections import Counter
from enum import IntEnum
from ipaddress import IPv4Address
from types import SimpleNamespace

# These have the values of <infiniband/verbs.h>.
Op = IntEnum("Op", "WRITE WRITE_IMM SEND SEND_IMM READ COMPARE_SWAP FETCH_ADD LOCAL_INV BIND "
             "SEND_INV", start=0)
Status = IntEnum("Status", "SUCCESS LOC_LEN_ERR LOC_QP_OP_ERR LOC_EEC_OP_ERR LOC_PROT_ERR "
                 "WR_FLUSH_ERR MW_BIND_ERR BAD_RESP_ERR LOC_ACCESS_ERR REM_INV_REQ_ERR "
                 "REM_ACCESS_ERR REM_OP_ERR RETRY_EXC_ERR RNR_RETRY_EXC_ERR", start=0)
Event = IntEnum("Event", "CQ_ERR QP_FATAL QP_REQ_ERR QP_ACCESS_ERR COMM_EST SQ_DRAINED PATH_MIG "
                "PATH_MIG_ERR DEVICE_FATAL PORT_ACTIVE PORT_ERR LID_CHANGE PKEY_CHANGE SM_CHANGE "
                "SRQ_ERR SRQ_LIMIT_REACHED QP_LAST_WQE_REACHED CLIENT_REREGISTER GID_CHANGE",
                start=0)
State = IntEnum("State", "RESET INIT RTR RTS SQD SQE ERR", start=0)
RC, UC, UD = 2, 3, 4
LOCAL_WRITE, REMOTE_WRITE = 1, 2
MTU_256 = 1

MTU = 1024
SMALL = 64
REGION_BYTES = 1 << 20
PATIENCE_MS = 15000
MOMENT_MS = 50
# An ACK timeout of 4 s, so that a busy machine causes no retransmission.
LONG_TIMEOUT = 20


class Puppet:
    def __init__(self, host):
        self.host = host
        self.program = host.start("puppet")
        self._asked = 0
        self.pid = self.ask("open").pid

    def tell(self, command, **arguments):
        self.program.type(" ".join([command, *(f"{k}={int(v)}" for k, v in arguments.items())]))
        self._asked += 1

    def answer(self):
        """The answer to the latest command. A test asks hundreds, so this polls eagerly."""
        deadline = time.monotonic() + 2 * PATIENCE_MS / 1000
        while len(lines := self.program.stdout.split("\n")) <= self._asked:
            assert self.program.status is None and time.monotonic() < deadline, str(self.program)
            time.sleep(0.001)
        pairs = (word.split("=") for word in lines[self._asked - 1].split()[1:])
        return SimpleNamespace(**{name: int(value) for name, value in pairs})

    def ask(self, command, **arguments):
        self.tell(command, **arguments)
        return self.answer()

    def hoard(self, resource, attempts, **details):
        """How many creations succeeded, and the errno of those that failed."""
        outcome = self.ask("hoard", **{resource: attempts}, **details)
        return outcome.made, outcome.errno

    def register(self, length=REGION_BYTES, **details):
        return self.ask("register", length=length, **details)

    def event(self, milliseconds=PATIENCE_MS):
        """The next asynchronous event and what it is about, or None."""
        event = self.ask("event", milliseconds=milliseconds)
        if not vars(event):
            return None
        kind = Event(event.type)
        if kind in (Event.PORT_ACTIVE, Event.PORT_ERR):
            return kind, event.port
        return kind, None if kind == Event.DEVICE_FATAL else event.element

    def expect_events(self, *events):
        seen = [*(self.event() for _ in events), self.event(MOMENT_MS)]
        assert Counter(seen) == Counter([*events, None]), seen

    def exit(self):
        self.program.process.stdin.close()
        self.program.finish()


class Qp:
    """A QP and a region. The options are those of the puppet's `qp` command."""

    def __init__(self, puppet, **options):
        self.puppet, self.host = puppet, puppet.host
        self.made = puppet.ask("qp", **{"timeout": LONG_TIMEOUT, **options})
        self.qpn = self.made.qpn
        self.region = puppet.register()
        self.peer = None

    def ask(self, command, **arguments):
        return self.puppet.ask(command, endpoint=self.made.endpoint, **arguments)

    def aim(self, address, qpn, **details):
        self.ask("connect", ipv4=IPv4Address(address), qpn=qpn, **details)

    def connect(self, peer, **details):
        self.peer = peer
        self.aim(peer.host.address, peer.qpn, **details)

    def _buffer(self):
        return {"address": self.region.address, "lkey": self.region.lkey}

    def receive(self, length=REGION_BYTES, **details):
        self.ask("receive", length=length, **{**self._buffer(), **details})

    def post(self, opcode, length=SMALL, **details):
        remote = (self.peer or self).region
        usual = {**self._buffer(), "target": remote.address, "rkey": remote.key}
        self.ask("post", opcode=opcode, length=8 if opcode == Op.FETCH_ADD else length,
                 **{**usual, **details})

    def _poll(self, cq, milliseconds=PATIENCE_MS):
        return vars(self.puppet.ask("poll", cq=cq, milliseconds=milliseconds))

    def _statuses(self, cq, count):
        return [Status(self._poll(cq)["status"]) for _ in range(count)]

    def sent(self, count=1):
        return self._statuses(self.made.send_cq, count)

    def received(self, count=1):
        return self._statuses(self.made.recv_cq, count)

    def arrivals(self, count):
        """The numbers in that many SEND_IMM messages, after which no more may come."""
        numbers = [self._poll(self.made.recv_cq)["number"] for _ in range(count)]
        assert not self._poll(self.made.recv_cq, MOMENT_MS)
        return numbers

    def perform(self, opcode, length=SMALL, expect=Status.SUCCESS, count=1, **details):
        self.post(opcode, length, count=count, **details)
        statuses = self.sent(count)
        assert statuses == [expect] * count, f"{statuses}\n{self.puppet.program.stderr}"

    @property
    def state(self):
        return State(self.ask("query").state)


def connect(requester, responder, responder_options=None, **options):
    """A connected QP in each of two puppets."""
    a = Qp(requester, **options)
    b = Qp(responder, **{**options, **(responder_options or {})})
    a.connect(b)
    b.connect(a)
    return a, b


def start_puppets(hosts):
    """A requester and a responder, on the client's and the server's host, whose devices stay."""
    for host in set(hosts):
        host.up()
    return Puppet(hosts[1]), Puppet(hosts[0])
