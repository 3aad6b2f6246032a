"""`rdma resource show`, looking at a program that holds one of everything."""
import json
import re
import signal

import pytest

from testbed import wait_until

KINDS = ["ctx", "pd", "mr", "cq", "srq", "qp", "cm_id"]


def owned(host, kind, pid):
    rows = json.loads(host.run("rdma", "-j", "resource", "show", kind).stdout)
    return [row for row in rows if row.get("pid") == pid]


@pytest.fixture
def holder(host):
    """The program, and the numbers that it printed as name=value."""
    host.up()
    program = host.start("cm_cases", "hold", host.address).wait_for("holding")
    facts = re.findall(r"(\w+)=(\d+)", program.stdout)
    return program, {name: int(value) for name, value in facts}


def test_every_kind_names_its_owner(host, holder):
    _, facts = holder
    for kind in KINDS:
        rows = owned(host, kind, facts["pid"])
        assert {(row["ifname"], row["comm"]) for row in rows} == {("uroce0", "cm_cases")}, kind


def test_summary_counts_what_the_lists_show(host, holder):
    summary, = json.loads(host.run("rdma", "-j", "resource", "show").stdout)
    for kind in KINDS:
        rows = json.loads(host.run("rdma", "-j", "resource", "show", kind).stdout)
        assert summary[kind] == len(rows) > 0, kind


def test_qps_point_at_each_other(host, holder):
    _, facts = holder
    client, server = facts["client_qp"], facts["server_qp"]
    qps = {(qp["lqpn"], qp["rqpn"], qp["type"], qp["state"])
           for qp in owned(host, "qp", facts["pid"])}
    assert qps == {(client, server, "RC", "RTS"), (server, client, "RC", "RTS")}


def test_cm_ids_show_states_and_addresses(host, holder):
    _, facts = holder
    ids = {row.get("lqpn"): row for row in owned(host, "cm_id", facts["pid"])}
    listener, client, server = ids[None], ids[facts["client_qp"]], ids[facts["server_qp"]]
    assert [row["state"] for row in (listener, client, server)] == ["LISTEN", "CONNECT", "CONNECT"]
    assert {row["ps"] for row in ids.values()} == {"TCP"}
    assert listener["src-addr"] == client["dst-addr"] == f"127.0.0.1:{facts['port']}"
    assert client["src-addr"] == server["dst-addr"]


def test_mrs_show_their_length(host, holder):
    _, facts = holder
    assert [mr["mrlen"] for mr in owned(host, "mr", facts["pid"])] == [facts["mr_length"]] * 2


def test_a_killed_process_leaves_nothing(host, holder):
    program, facts = holder
    assert owned(host, "qp", facts["pid"])
    program.signal(signal.SIGTERM)
    program.finish(None)
    wait_until(lambda: not any(owned(host, kind, facts["pid"]) for kind in KINDS), "the clean-up")
