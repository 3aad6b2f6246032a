"""`uroce run --trace`."""
import json
import re
import signal

import pytest

# rping's threads race as it ends, so its status says little.
RPING = """{server} rping -s -a {address} -C 3 &
{server} uroce wait listening=7174
{client} rping -c -a {address} -C 3; wait"""
LOCAL_RPING = RPING.format(server="", client="", address="127.0.0.1")


def in_order(text, *patterns):
    for pattern in patterns:
        found = re.search(pattern, text)
        assert found, f"no {pattern} in:\n{text}"
        text = text[found.end():]


def events_of(host, phase):
    events = json.loads((host.folder / "run.json").read_text())["traceEvents"]
    return [event for event in events if event["ph"] == phase]


def test_lines_show_calls_completions_states_events_and_faults(host):
    host.options = ["--trace", "--fault", "nak=access,after=1"]
    trace = host.run("sh", "-c", "error_paths 2>/dev/null", status=1).stderr
    in_order(trace, r" +\d+\.\d{6} error_paths\[\d+\] ibv_open_device\(device=uroce0\) = uroce0\n",
             r"ibv_reg_mr\(pd=pd#\d+, addr=0x\w+, length=8, access=LOCAL_WRITE\) = \{lkey=0x",
             r"qp 0x4000 state INIT -> RTR\n",
             r"qp 0x4000 ibv_modify_qp\(qp=0x4000, qp_state=RTR, .*dest_qp_num=0x4000.*\) = 0\n",
             r"qp 0x4000 ibv_post_recv\(wr_id=0, length=8\) = 0\n",
             r"qp 0x4000 ibv_post_send\(wr_id=0, opcode=SEND, length=0, send_flags=SIGNALED\)",
             r"qp 0x4000 completion wr_id=0, opcode=RECV, byte_len=0, status=IBV_WC_SUCCESS\n",
             r"ibv_poll_cq\(cq=cq#\d+\) = 1\n", r"qp 0x4000 fault nak=access,after=1\n",
             r"qp 0x4000 state RTS -> ERR\n", r"qp 0x4000 event IBV_EVENT_QP_ACCESS_ERR\n",
             r"ibv_close_device\(context=uroce0\) = 0\n")
    assert not re.search(r"ibv_poll_cq\(.*\) = 0", trace)


@pytest.mark.parametrize("name, line", [("ibv_alloc_pd", "(context=uroce0) = NULL EPERM\n"),
                                        ("ibv_post_send", "() = EPERM\n")])
def test_a_failed_call_shows_its_errno(host, name, line):
    host.options = ["--trace=calls.txt", "--fault", f"call={name},errno=EPERM"]
    assert name + "(" not in host.run("error_paths", status=1).stderr
    assert name + line in (host.folder / "calls.txt").read_text()


def test_rdma_cm_calls_their_events_and_the_daemons_faults(host):
    host.options = ["--trace", "--fault", "delay=1ms,opcode=cm,count=1"]
    trace = host.run("sh", "-c", LOCAL_RPING).stderr
    in_order(trace, r"rdma_bind_addr\(id=0x\w+, addr=127.0.0.1:7174\) = 0\n",
             r"qp 0x4000 ibv_create_qp\(.*\) = 0x4000 \(by librdmacm\)\n",
             r"uroce\[\d+\] qp 0x1 fault delay=1ms",
             r"rdma_get_cm_event\(channel=fd#\d+\) = 0, event=\{RDMA_CM_EVENT_CONNECT_REQUEST")
    assert re.search(r"rping\[\d+/\d+\] ibv_get_cq_event\(channel=fd#\d+\) waits\n", trace)
    assert not list(host.state.glob("trace*"))


def test_a_timeline_has_tracks_spans_and_arrows_across_hosts(host):
    host.options = ["--hosts", "a,b", "--trace=run.json"]
    host.run("sh", "-c", RPING.format(server="uroce run --host b --", address="b",
                                      client="uroce run --host a --"))
    names = {(event["pid"], event["tid"]): event["args"]["name"] for event in events_of(host, "M")}
    assert sorted(names.values()) == ["QP 0x4000", "QP 0x8000", "a:rping", "b:rping"]
    starts, ends = ({event["id"]: event for event in events_of(host, phase)} for phase in "sf")
    slices = {(event["pid"], event["tid"], event["ts"]): event for event in events_of(host, "X")}
    assert len(starts) == 12 and starts.keys() == ends.keys()  # four SENDs in each ping
    for key, start in starts.items():
        assert isinstance(key, int)  # Perfetto drops an arrow with any other
        send, receive = (slices[e["pid"], e["tid"], e["ts"]] for e in (start, ends[key]))
        assert send["pid"] != receive["pid"] and send["ts"] < receive["ts"]
        assert names[send["pid"], send["tid"]] == f"QP {send['args']['qp']}"
        assert "opcode=SEND" in send["args"]["detail"] and "RECV" in receive["args"]["detail"]
    begun, ended = ({event["id"]: event for event in events_of(host, phase)} for phase in "be")
    assert begun.keys() == ended.keys() and all(begun[k]["ts"] <= ended[k]["ts"] for k in begun)
    reads = [span for span in begun.values() if "RDMA_READ" in span["args"]["request"]]
    assert len(reads) == 3 and all("IBV_WC_SUCCESS" in span["args"]["outcome"] for span in reads)


def test_a_crash_leaves_a_timeline_that_opens(host):
    host.options = ["--trace=run.json", "--fault", "call=ibv_reg_mr"]
    assert host.run("error_paths", "crash", status=None).status != 0
    assert events_of(host, "X")[-1]["name"] == "ibv_reg_mr"


def test_the_timeline_is_whole_while_a_program_hangs_and_when_all_are_killed(host):
    host.options = ["--trace=run.json", "--fault", "call=ibv_post_send"]
    program = host.start("error_paths", "hang")
    file = host.folder / "run.json"
    program.wait_until(lambda: file.exists() and '"name":"ibv_post_send"' in file.read_text(),
                       "the post")
    program.signal(signal.SIGKILL)
    assert [event["name"] for event in events_of(host, "i")][-1] == "fault"


def test_a_programs_name_stays_text(host):
    host.options = ["--trace=run.json"]
    host.run("bash", "-c", r"""exec -a $'a"\e\xff' error_paths""")
    assert events_of(host, "M")[0]["args"]["name"] == 'a"??'


def test_a_dash_is_standard_output(host):
    host.options = ["--trace=-"]
    assert "ibv_get_device_list(" in host.run("ibv_devices").stdout


def test_a_file_that_cannot_be_written_is_refused(host):
    host.options = ["--trace=missing/run.json"]
    assert "--trace cannot write missing/run.json" in host.run("true", status=125).stderr


def test_a_busy_program_loses_no_line(host):
    host.options = ["--trace=calls.txt"]
    host.run("scale", "sends", 20000)
    assert (host.folder / "calls.txt").read_text().count("ibv_post_send(") == 20000
