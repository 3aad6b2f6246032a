"""Rules on calls and on the steps of a connection."""
import json
import re
from pathlib import Path

import pytest

CALLS = re.findall(r"(?m)^CALL\((\w+), E",
                   (Path(__file__).parents[2] / "src/device/calls.def").read_text())


def firings(host):
    rules = json.loads(host.uroce("fault", "list", "--json").stdout)["faults"]
    return {rule["rule"]: rule["fired"] for rule in rules}


def test_every_call_fails_by_its_own_convention_and_does_nothing(host):
    # The program is built against headers that may be older than this verb.
    rules = [f"call={name},errno=EPROTO,count=1" for name in CALLS if name != "ibv_reg_dmabuf_mr"]
    host.uroce("up", *(f"--fault={rule}" for rule in rules))
    host.run("failing_calls")
    assert firings(host) == dict.fromkeys(rules, 1)


def test_calls_on_device_memory_and_domains_have_a_device(host):
    named = ["ibv_memcpy_to_dm", "ibv_free_dm", "ibv_dealloc_td", "ibv_close_xrcd"]
    host.uroce("up", *(f"--fault=call={name},errno=EPROTO,count=1"
                       + ",device=uroce0" * (name in named) for name in CALLS))
    host.run("failing_calls")
    assert [fired for rule, fired in firings(host).items() if "device=" in rule] == [1] * len(named)


@pytest.mark.parametrize("rule, message", [
    ("call=ibv_reg_mr", "Cannot allocate memory"),
    (" Call = IBV_REG_MR  errno = eperm ", "Operation not permitted"),
    ("call=any,after=4,errno=28", "No space left on device"),
    ("create=mr", "Input/output error"),
    ("create=mr,errno=EFAULT", "Bad address"),
    ("call=ibv_post_send,opcode=send,peer=127.0.0.1,qp=0x4000,device=uroce0", "Cannot allocate"),
])
def test_the_program_sees_the_errno(host, rule, message):
    host.options = ["--fault", rule]
    assert f"error_paths: {message}" in host.run("error_paths", status=1).stderr


@pytest.mark.parametrize("rule", ["call=ibv_post_send,opcode=write", "call=ibv_post_send,qp=5",
                                  "call=ibv_post_send,after=3", "call=ibv_alloc_pd,qp=0x4000",
                                  "call=ibv_post_send,peer=127.0.0.9",
                                  "call=ibv_get_device_list,device=uroce0"])
def test_selectors_spare_other_calls(host, rule):
    host.up("--fault", rule)
    host.run("error_paths")
    assert firings(host) == {rule: 0}


def test_a_rule_for_one_host_fails_even_its_first_call(host):
    a, b = host.cluster("a,b", "--fault", "call=ibv_get_device_list,host=b")
    a.run("error_paths")
    b.run("error_paths", status=1)


@pytest.mark.parametrize("name", ["ibv_post_send", "ibv_poll_cq"])
def test_a_rule_reaches_a_program_that_runs_already(host, name):
    host.up()
    program = host.start("error_paths", "loop")
    program.wait_until(lambda: host.counters()["tx_send_req"], "traffic")
    host.uroce("fault", "add", f"call={name},errno=ENOLINK")
    assert "Link has been severed" in program.finish(1).stderr


@pytest.mark.plain
@pytest.mark.parametrize("way", ["dlopen", "deepbind"])
def test_a_call_through_dlsym_fails_too(host, way):
    host.options = ["--fault", "call=ibv_create_ah"]
    done = host.run("dlopen_verbs", "libibverbs.so.1", env={"LOAD_BY": way}, status=1)
    assert "an injected fault failed ibv_create_ah" in done.stderr


@pytest.mark.plain
@pytest.mark.parametrize("library, call", [("libibverbs.so.1", "ibv_get_device_list"),
                                           ("librdmacm.so.1", "rdma_get_devices")])
def test_a_failed_list_has_no_devices(host, library, call):
    host.options = ["--fault", f"call={call}"]
    script = "from ctypes import *; count = c_int(9); " \
             f"print(CDLL('{library}').{call}(byref(count)), count.value)"
    assert host.run("python3", "-c", script).stdout == "0 0\n"


def test_the_wrappers_do_not_show_where_the_libraries_are_missing(host):
    script = "import ctypes; print([hasattr(ctypes.CDLL(None), name) " \
             "for name in ('ibv_open_device', 'rdma_connect', 'puts')])"
    assert host.run("python3", "-c", script).stdout == "[False, False, True]\n"


@pytest.mark.parametrize("rule, client_sees", [
    ("connection=silence,step=address", "ADDR_ERROR, error -110"),
    ("connection=silence,step=route", "ROUTE_ERROR, error -110"),
    ("connection=reject", "REJECTED, error 28"),
    ("connection=reject,step=reply", "REJECTED, error 28"),
    ("connection=disconnect,step=request", "REJECTED, error 28"),
    ("connection=disconnect", "client DISCONNECT EVENT"),
    ("connection=remove,step=reply", "the device was unplugged"),
])
def test_a_step_of_a_connection_goes_wrong(host, rule, client_sees):
    host.up("--fault", rule)
    host.wait_for_cm_listener(host.start("rping", "-s", "-a", "127.0.0.1"))
    host.start("rping", "-c", "-a", "127.0.0.1").wait_for(client_sees)
    assert firings(host) == {rule: 1}
