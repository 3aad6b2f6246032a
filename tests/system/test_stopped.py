"""A stopped or dead process, be it the daemon, costs only the QPs that are connected to it."""
import os
import signal

import pytest

from lifetimes import daemon_pid
from scenarios import play


@pytest.mark.parametrize("moment", ["before_copy", "after_copy"])
def test_stopped_writer_holds_up_neither_its_target_nor_other_clients(host, moment):
    play(host, "stopped_writer", moment=moment)


@pytest.mark.parametrize("fate", ["killed", "stopped"])
def test_server_hears_others_after_a_sender_fails_to_wake_it(host, fate):
    play(host, "sender_lost_before_its_wake_up", fate=fate)


def test_datagrams_flow_past_a_stopped_destination(pair):
    play(pair[1], "stopped_datagram_receiver", peers=pair[0])


@pytest.fixture
def daemon(host):
    """The daemon's process, which a failing scenario leaves stopped."""
    host.up()
    pid = daemon_pid(host)
    yield pid
    os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("message", ["first", "reply", "incoming"])
@pytest.mark.parametrize("kind", ["rc", "ud"])
def test_data_path_meets_a_new_peer_while_the_daemon_is_stopped(host, daemon, kind, message):
    play(host, "new_peer_without_daemon", daemon=daemon, type=kind, message=message)


def test_fatal_rule_fires_while_the_daemon_is_stopped(host, daemon):
    host.uroce("fault", "add", "device-fatal,opcode=write")
    play(host, "fatal_rule_without_daemon", daemon=daemon)


@pytest.mark.parametrize("call", ["open_device", "create_qp", "attach_mcast", "bind_address"])
def test_data_path_goes_on_while_another_thread_waits_for_the_daemon(host, daemon, call):
    play(host, "other_thread_waits_for_daemon", daemon=daemon, call=call)
