"""Marks the tests that need a download, and gives some tests the machine to themselves."""
import fcntl

import pytest

GUEST_FIXTURES = {"machines", "guest_run"}


def uses_guest(item):
    return GUEST_FIXTURES & set(item.fixturenames) or item.name == "test_the_kernels_rxe"


def uses_conda(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return "prefix" in item.fixturenames or parameters.get("query") == "newest"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if uses_guest(item):
            item.add_marker("guest")
        if uses_conda(item):
            item.add_marker("conda")


def runs_alone(item):
    """rping's threads race as it ends, and on a busy machine it then fails or hangs."""
    return item.get_closest_marker("alone") or ("rping" in item.name and not uses_guest(item))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if runs_alone(item) else fcntl.LOCK_SH)
        yield
