"""The `cluster` fixture. pytest finds this plugin by itself once the package is installed."""
from __future__ import annotations

from typing import Any, Generator, Iterator

import pytest

from .cluster import Cluster
from .program import Error


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--uroce-seed", type=int, metavar="N",
                     help="seed of the cluster's fault rules, to repeat a failure")


def pytest_configure(config: Any) -> None:
    config.addinivalue_line(
        "markers", "uroce(hosts='a,b,c', options=[], seed=None): what the cluster fixture makes")


@pytest.fixture
def cluster(request: Any) -> Iterator[Cluster]:
    """A fresh uroce cluster. The marker `uroce` gives the arguments of `uroce.Cluster`."""
    marker = request.node.get_closest_marker("uroce")
    arguments, keywords = (marker.args, dict(marker.kwargs)) if marker else ((), {})
    if (seed := request.config.getoption("uroce_seed")) is not None:
        keywords["seed"] = seed
    with Cluster(*arguments, **keywords) as made:
        request.node.uroce_cluster = made
        yield made


def _sections(failed: Cluster) -> Iterator[tuple[str, str]]:
    try:
        explanation = failed.explain()
    except Error as error:
        explanation = f"{error}\n"
    yield "uroce explain", f"{explanation}To repeat its faults: --uroce-seed {failed.seed}"
    if failed.programs:
        yield "uroce programs", "\n".join(map(str, failed.programs))


def pytest_runtest_makereport(item: Any) -> Generator[None, Any, None]:
    """Attach what each of a failed test's clusters knows, also if another fixture made it."""
    report = (yield).get_result()
    if not report.failed:
        return
    fixtures = getattr(item, "funcargs", None) or {}
    values = [getattr(item, "uroce_cluster", None), *fixtures.values()]
    for found in dict.fromkeys(value for value in values if isinstance(value, Cluster)):
        if not found.closed:
            report.sections.extend(_sections(found))


# As a decorator it would lose the types, with the pluggy of pytest 7.
pytest.hookimpl(hookwrapper=True)(pytest_runtest_makereport)
