"""Run as: PYTHONPATH=tools tools/isolated /usr/bin/python3 -m bench"""
import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from testbed import Testbed

from . import chart, report
from .lab import Lab
from .model import Result, Row
from .rows import ROWS


def rows_named(names: str) -> list[Row]:
    known = {row.name: row for row in ROWS}
    try:
        return [known[name] for name in names.split(",")]
    except KeyError as error:
        raise argparse.ArgumentTypeError(f"there is no row {error}; see --list") from None


def build_folder(name: str) -> Path:
    if not Path(name, "bin/uroce").is_file() or not Path(name, "lib").is_dir():
        raise argparse.ArgumentTypeError(f"{name} has no bin/uroce and lib/; name a build folder")
    return Path(name)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each side (default: 5)")
    parser.add_argument("--only", type=rows_named, default=ROWS, metavar="NAME,...",
                        help="measure these rows alone")
    parser.add_argument("--uroce", type=build_folder, metavar="FOLDER",
                        help="measure the uroce in FOLDER's bin/ and lib/, with today's programs")
    parser.add_argument("--list", action="store_true", help="name the rows and stop")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every sample to FILE")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the comparisons")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def measure(lab: Lab, row: Row) -> Result:
    """The sides take turns, because a machine's speed drifts from one minute to the next."""
    result = Result(row)
    try:
        for _ in range(lab.rounds):
            result.ours.append(lab.take(row.ours))
            if row.peer:
                result.theirs.append(lab.take(row.peer.measure))
    except (AssertionError, TimeoutError) as error:
        result.error = str(error)
        print(f"{row.name}: {error}", file=sys.stderr)
    return result


def replace_uroce(bed: Testbed, build: Path) -> None:
    for part in ("bin", "lib"):
        shutil.rmtree(bed.folder / part, ignore_errors=True)
        shutil.copytree(build / part, bed.folder / part)
    subprocess.run(["chmod", "-R", "a+rX", bed.folder], check=True)


def measure_all(rows: list[Row], rounds: int, build: Path | None) -> list[Result]:
    lab = Lab(Testbed(), rounds)
    results = []
    print(report.heading(rounds), flush=True)
    try:
        if build:
            replace_uroce(lab.bed, build)
        for row in rows:
            results.append(measure(lab, row))
            print(report.line(results[-1]), flush=True)
    finally:
        lab.bed.close()
    return results


def main() -> int:
    """A missed target is a finding; only a run that broke makes the status 1."""
    arguments = parse_arguments()
    if arguments.list:
        print("\n".join(f"{row.name:20}{row.title}" for row in arguments.only))
        return 0
    results = measure_all(arguments.only, arguments.rounds, arguments.uroce)
    print(report.summary(results))
    if arguments.json:
        arguments.json.write_text(json.dumps(report.document(results), indent=1) + "\n")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(results), encoding="utf-8")
    return int(any(result.error is not None for result in results))


if __name__ == "__main__":
    sys.exit(main())
