"""The benchmark's own logic, and the one figure of it that no machine's speed can change."""
from types import SimpleNamespace

import pytest

from bench import instructions, perftest
from bench.lab import ATTEMPTS, TROUBLED_CLUSTER, Lab, NoFigure, number
from bench.model import Result
from bench.rows import ROWS


@pytest.mark.plain
def test_instructions_for_one_send(host):
    host.up()
    assert 0 < instructions.of_one_send(host) <= instructions.SEND_TARGET


@pytest.mark.plain
def test_trouble_on_other_hosts_leaves_a_host_on_the_fast_path(host):
    """The stage would more than double the count, which varies by a few percent."""
    member = host.cluster("a,b,c,d")[0]
    calm = instructions.of_whole_program(member, instructions.MANY)
    for command in TROUBLED_CLUSTER.commands:
        host.uroce(*command.split())
    assert instructions.of_whole_program(member, instructions.MANY) < 1.2 * calm


def printing(*outputs):
    """A measure that reads perftest's bandwidth from each output in turn."""
    pending = iter(outputs)
    return lambda lab: number(SimpleNamespace(stdout=next(pending)), perftest.BANDWIDTH)


def test_nan_in_another_column_does_not_matter(bed):
    assert Lab(bed, 1).take(printing(" 1048576  900  -nan  12.5  0.0015\n")) == 12.5


def test_run_without_a_figure_is_repeated_but_not_for_ever(bed, capsys):
    spoilt, sound = " 1048576  0  0.00  -nan  -nan\n", " 1048576  900  0.00  12.5  0.0015\n"
    assert Lab(bed, 1).take(printing(spoilt, sound)) == 12.5
    assert "repeating a run: -nan" in capsys.readouterr().err
    with pytest.raises(NoFigure):
        Lab(bed, 1).take(printing(*[spoilt] * ATTEMPTS, sound))


def test_only_send_lat_compares_best_rounds():
    ratios = {row.name: Result(row, [2, 6, 9], [4, 1, 3]).ratio for row in ROWS}
    assert ratios.pop("send-lat") == 2
    assert set(ratios.values()) == {3}
