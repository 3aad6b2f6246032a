"""An SVG chart: a pair of bars for each row that has a peer, each pair on its own scale."""
from html import escape
from statistics import median

from . import report
from .model import Result

WIDTH, MARGIN, ROW_HEIGHT = 760, 16, 62
BAR_LEFT, BAR_WIDTH, BAR_HEIGHT = 120, 500, 14
OURS, THEIRS = "#1f6fb2", "#a5adb5"
TIME_UNITS = {"us", "ms", "s"}


def text(x: float, y: float, words: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-weight="{weight}">{escape(words)}</text>'


def bar(top: int, name: str, samples: list[float], scale: float, unit: str, colour: str) -> str:
    """The bar is the median, and the line through its end runs from the least to the most."""
    least, most = (BAR_LEFT + scale * value for value in (min(samples), max(samples)))
    baseline = top + BAR_HEIGHT - 3
    return "\n".join([
        text(MARGIN, baseline, name),
        f'<rect x="{BAR_LEFT}" y="{top}" width="{scale * median(samples):.1f}" '
        f'height="{BAR_HEIGHT}" fill="{colour}"/>',
        f'<path d="M{least:.1f} {top + BAR_HEIGHT / 2}H{most:.1f}" stroke="#222"/>',
        text(most + 6, baseline, f"{report.figure(median(samples))} {unit}"),
    ])


def comparison(top: int, result: Result) -> str:
    row = result.row
    assert row.peer
    scale = BAR_WIDTH / max(result.ours + result.theirs)
    better = "shorter" if row.unit in TIME_UNITS else "longer"
    return "\n".join([
        text(MARGIN, top + 12, f"{row.title} ({better} is better)", "bold"),
        bar(top + 18, "uroce", result.ours, scale, row.unit, OURS),
        bar(top + 20 + BAR_HEIGHT, row.peer.name, result.theirs, scale, row.unit, THEIRS),
    ])


def draw(results: list[Result]) -> str:
    compared = [result for result in results if result.ratio is not None]
    height = 3 * MARGIN + ROW_HEIGHT * len(compared)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        *(comparison(MARGIN + ROW_HEIGHT * index, result) for index, result in enumerate(compared)),
        text(MARGIN, height - MARGIN, report.machine()),
        "</svg>\n",
    ])
