"""The results as a table and as JSON."""
import os
import platform
import re
from pathlib import Path
from statistics import median

from .model import Result, Row

LAYOUT = "{:14}{:>24}{:>24} {:7}{:14}{:>7}  {:9}{}"


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Linux {platform.release()}"


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def spread(samples: list[float]) -> str:
    if not samples:
        return ""
    return f"{figure(median(samples))} ({figure(min(samples))}-{figure(max(samples))})"


def target(row: Row) -> str:
    if not row.target:
        return ""
    return f"{row.target.relation} {row.target.bound:g}{'x' if row.peer else ''}"


def verdict(result: Result) -> str:
    if result.error is not None:
        return "FAILED"
    if not result.row.target:
        return "ran"
    return "met" if result.met else "MISSED"


def heading(rounds: int) -> str:
    columns = LAYOUT.format("name", "uroce", "peer", "unit", "peer is", "ratio", "target", "")
    return f"{machine()}\nMedian (least-most) of {rounds} rounds\n\n{columns.rstrip()}"


def line(result: Result) -> str:
    row = result.row
    ratio = "" if result.ratio is None else f"{result.ratio:.2f}x"
    return LAYOUT.format(row.name, spread(result.ours), spread(result.theirs), row.unit,
                         row.peer.name if row.peer else "", ratio, target(row), verdict(result))


def summary(results: list[Result]) -> str:
    judged = [result for result in results if result.row.target]
    return f"\n{sum(result.met for result in judged)} of {len(judged)} targets met"


def statistics(samples: list[float]) -> dict[str, object] | None:
    if not samples:
        return None
    return {"median": median(samples), "min": min(samples), "max": max(samples),
            "samples": samples}


def entry(result: Result) -> dict[str, object]:
    row = result.row
    return {"name": row.name, "title": row.title, "unit": row.unit,
            "uroce": statistics(result.ours), "peer_name": row.peer.name if row.peer else None,
            "peer": statistics(result.theirs), "ratio": result.ratio,
            "target": target(row) or None, "met": result.met, "error": result.error}


def document(results: list[Result]) -> dict[str, object]:
    return {"machine": machine(), "rows": [entry(result) for result in results]}
