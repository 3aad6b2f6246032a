"""A failure's line on standard error names its true cause."""
import pytest

from puppets import Op, Qp, Status, connect, start_puppets
from scenarios import play

MAX_INLINE_DATA = 1024
SHORT_TIMEOUT = 12


def line_with(program, *parts):
    """The line of uroce's that has all these parts."""
    lines = [line for line in program.stderr.splitlines()
             if line.startswith("uroce") and all(part in line for part in parts)]
    assert lines, f"no line has {parts}: {program}"
    return lines[0]


def check_refusal(host, name, **details):
    scenario = play(host, name, **details)
    names = [line.removeprefix("names: ") for line in scenario.lines if line.startswith("names")]
    assert names
    line_with(scenario.main, *names)


def test_wrong_starting_psn_is_named(pair):
    requester, responder = start_puppets(pair)
    a, b = Qp(requester, timeout=15, retry_cnt=1), Qp(responder)
    a.connect(b)
    b.connect(a, psn=a.made.psn - 1000)
    a.perform(Op.WRITE, expect=Status.RETRY_EXC_ERR)
    line_with(requester.program, "sq_psn", "rq_psn")
    assert "never answered" not in requester.program.stderr


@pytest.mark.parametrize("rule", ["drop,opcode=write", "drop,opcode=ack,direction=rx"])
def test_injected_loss_is_blamed_on_its_rule(pair, rule):
    a, _ = connect(*start_puppets(pair), timeout=SHORT_TIMEOUT, retry_cnt=1)
    a.host.uroce("fault", "add", "drop,opcode=read")
    a.host.uroce("fault", "add", rule)
    a.perform(Op.WRITE, expect=Status.RETRY_EXC_ERR)
    assert "opcode=read" not in line_with(a.puppet.program, rule, "uroce fault")


def test_exhausted_rnr_retries_name_the_timer(host):
    a, _ = connect(*start_puppets((host, host)), rnr_retry=1)
    a.perform(Op.SEND, expect=Status.RNR_RETRY_EXC_ERR)
    line_with(a.puppet.program, "min_rnr_timer")


@pytest.mark.parametrize("rkey, named", [(0xff, True), (0xfe, False)])
def test_ucxs_read_with_its_invalid_key_names_the_setting(host, rkey, named):
    a, b = connect(*start_puppets((host, host)))
    a.perform(Op.READ, 8, Status.REM_ACCESS_ERR, target=0, rkey=rkey)
    b.puppet.program.wait_for("incoming READ")
    for end in (a, b):
        assert ("UCX_FENCE_MODE=weak" in line_with(end.puppet.program, "READ")) == named


def test_failed_request_is_described(host):
    puppets = start_puppets((host, host))
    a, _ = connect(*puppets)
    a.perform(Op.WRITE, 777, Status.LOC_PROT_ERR, id=0xabc123, lkey=a.region.lkey ^ 1)
    line_with(a.puppet.program, "wr_id 0xabc123", hex(a.region.address), "777 bytes")

    a, b = connect(*puppets)
    a.perform(Op.READ, 555, Status.REM_ACCESS_ERR, id=0xdef456, rkey=b.region.key ^ 1)
    line = line_with(a.puppet.program, "wr_id 0xdef456", "555 bytes")
    assert hex(b.region.address) in line or hex(a.region.address) in line


@pytest.mark.parametrize("name", [
    "pd_held_by_qp", "pd_held_by_region", "pd_held_by_window", "cq_held_by_qp", "srq_held_by_qp",
    "region_held_by_window", "qp_held_by_group"])
def test_busy_object_names_a_holder(host, name):
    check_refusal(host, name)


@pytest.mark.parametrize("kind, field", [
    ("qp", "max_send_wr"), ("qp", "max_recv_wr"), ("qp", "max_send_sge"), ("qp", "max_recv_sge"),
    ("cq", "cqe"), ("srq", "max_wr"), ("srq", "max_sge")])
def test_too_large_object_names_the_field_and_its_limit(host, kind, field):
    check_refusal(host, f"{kind}_too_large", field=field, inline=MAX_INLINE_DATA)


def test_too_much_inline_data_is_named_only_on_request(host):
    """Middleware finds the limit by trying."""
    settings = {"field": "max_inline_data", "inline": MAX_INLINE_DATA}
    assert play(host, "qp_too_large", **settings).main.stderr == ""
    check_refusal(host, "qp_too_large", env={"UROCE_LOG": "info"}, **settings)


def test_path_mtu_above_the_ports_works_with_a_warning(wire):
    scenario = play(wire[1], "unwise_attribute", peers=wire[0], attribute="path_mtu")
    assert "mtu" in line_with(scenario.main, "4096", "1024").lower()


@pytest.mark.parametrize("value", [8, 255])
@pytest.mark.parametrize("attribute", ["retry_cnt", "rnr_retry"])
def test_retry_count_out_of_range_works_with_a_warning(host, attribute, value):
    line_with(play(host, "unwise_attribute", attribute=attribute, value=value).main, attribute)
