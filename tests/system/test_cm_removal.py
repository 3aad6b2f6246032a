"""DEVICE_REMOVAL, for each way in which the devices can go."""
import os
import shutil
import signal

import pytest

from lifetimes import daemon_pid, kill_daemon


def crash_then_down(host):
    kill_daemon(host)
    host.uroce("down")


def crash_restart_then_down(host):
    kill_daemon(host)
    host.status()
    host.uroce("down")


ORDERLY = {
    "down": lambda host: host.uroce("down"),
    "sigterm": lambda host: os.kill(daemon_pid(host), signal.SIGTERM),
    "sigint": lambda host: os.kill(daemon_pid(host), signal.SIGINT),
    "directory-deleted": lambda host: shutil.rmtree(host.state, ignore_errors=True),
}


def check_removal(host, remove, role, count=1):
    program = host.start("cm_cases", role, host.address, count).wait_for("ready")
    remove(host)
    assert program.finish(timeout=40).stdout.endswith("passed\n")


@pytest.mark.parametrize("role", ["removal-polled", "removal-blocked"])
@pytest.mark.parametrize("way", ORDERLY)
def test_removal(host, way, role):
    check_removal(host, ORDERLY[way], role)


@pytest.mark.parametrize("role", ["removal-after-crash", "removal-blocked"])
@pytest.mark.parametrize("remove", [crash_then_down, crash_restart_then_down])
def test_removal_after_the_daemon_was_killed(host, remove, role):
    check_removal(host, remove, role)


def test_unread_events_come_first(host):
    check_removal(host, ORDERLY["down"], "removal-unread", 1000)


def test_rping_hears_of_the_removal_and_its_peer_of_a_disconnection(wire):
    server_host, client_host = wire
    server = server_host.start("rping", "-s")
    server_host.wait_for_cm_listener(server)
    client = client_host.start("rping", "-c", "-a", server_host.address)
    client.wait_until(lambda: server_host.counters()["tx_read_req"], "traffic")
    client_host.uroce("down")
    client.wait_for("cma detected device removal")
    server.wait_for("DISCONNECT EVENT")
