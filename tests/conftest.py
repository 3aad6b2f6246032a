"""Marks the tests that need a download, so that `make test` can leave them out."""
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
