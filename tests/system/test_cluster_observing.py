"""The observing commands, for a whole cluster and for one host."""
import json
import re

from puppets import Op, Puppet, connect
from sniffing import decode
from test_capture import Capture
from test_observe_top import Terminal
from transfers import Transfer


def test_status_and_stat_cover_the_cluster_or_one_host(host):
    a, b = host.cluster("a,b:2")
    qp, _ = connect(Puppet(a), Puppet(b))
    qp.perform(Op.WRITE)
    for shown, devices, hosts in [
            (host, [("a", "uroce0"), ("b", "uroce0"), ("b", "uroce1")], ["a", "b"]),
            (a, [("a", "uroce0")], ["a"])]:
        status = shown.status()
        for listed in (status, json.loads(shown.uroce("stat", "--json").stdout)):
            assert [(device["host"], device["name"]) for device in listed["devices"]] == devices
        for part in ("processes", "qps"):
            assert [item["host"] for item in status[part]] == hosts
    assert host.status()["hosts"][1] == {"name": "b", "power": "on", "unreachable": [],
                                         "addresses": ["127.77.0.2", "127.77.1.2"]}
    assert re.search(r"(?m)^  b +on +uroce0 +ACTIVE +127.77.0.2 +1 +1$",
                     host.uroce("status").stdout)
    assert 'uroce_rx_write_requests_total{device="uroce0",host="b"} 1' in \
        host.uroce("stat", "--prometheus").stdout
    for selection in (["--pid", qp.puppet.pid], ["--qp", qp.qpn], ["--device", "a:uroce0"]):
        assert re.findall(r"(?m)^\w+:\w+", host.uroce("stat", *selection).stdout) == ["a:uroce0"]
    stats = b.uroce("run", "--stats", "true").stderr
    assert re.findall(r"(?m)^\w+:\w+", stats) == ["b:uroce0", "b:uroce1"]


def test_fault_list_and_clear_take_a_host(host):
    a, b = host.cluster("a,b")
    for shown, rule in ((a, "drop"), (b, "ecn"), (host, "delay=1ms")):
        shown.uroce("fault", "add", rule)

    def rules(shown):
        listed = json.loads(shown.uroce("fault", "list", "--json").stdout)["faults"]
        return [rule["rule"] for rule in listed]

    assert rules(b) == ["ecn,host=b", "delay=1ms"]
    b.uroce("fault", "clear")
    assert rules(host) == ["drop,host=a", "delay=1ms"]


def test_explain_names_what_was_broken(host):
    host.cluster("a,b,c")
    host.uroce("host", "a", "off")
    host.uroce("link", "b:uroce0", "remove")
    explanation = host.uroce("explain").stdout
    assert "uroce host a on" in explanation and "uroce link b:uroce0 add" in explanation
    assert "c:uroce0: no sign of trouble" in explanation


def test_top_shows_who_talks_to_whom(host):
    a, b, c = host.cluster("a,b,c")
    terminal = Terminal(host)
    connect(Puppet(a), Puppet(c))
    stream = Transfer((b, a), "stream", "--until-input")
    terminal.wait_for(r"^a +b +[\d.]+ [kMG]bit/s +1$")
    terminal.tmux("new-window", "uroce", "top", "--interval", 0.1, "--host", "b")
    assert "a:uroce0" not in terminal.wait_for(r"^b:uroce0 +ACTIVE\n(.*\n)*b +a +[\d.]+ \w?bit/s")
    terminal.tmux("kill-window")
    host.uroce("partition", "a", "c")
    terminal.wait_for(r"^c +a +0 bit/s +1  partitioned$")
    host.uroce("host", "c", "off")
    terminal.wait_for(r"^c:uroce0 +OFF")
    stream.client.type()
    stream.finish()


def test_a_capture_has_the_hosts_addresses_and_outlasts_a_power_cut(host):
    a, b, c = members = host.cluster("a,b,c")
    first, second, third = map(Puppet, members)
    pairs = connect(first, second), connect(second, third)
    for shown, ways in ((host, [(a, b), (b, a), (b, c), (c, b)]), (a, [(a, b), (b, a)])):
        capture = Capture(shown)
        for qp, _ in pairs:
            qp.perform(Op.WRITE)
        if shown is a:
            host.uroce("host", "a", "off")
        assert capture.stop() == (len(ways), 0)
        assert sorted(map(tuple, decode(capture.path, "ip.src", "ip.dst"))) == \
            [(source.address, destination.address) for source, destination in ways]
