"""Runs the benchmarks and prints the table of docs/speed.md: `python -m benchmarks [MODULE...]`."""

import pkgutil
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.figure import figures_of


def main() -> int:
    every = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)]) if not found.ispkg]
    print("| Measure | Result | Target |\n|---|---|---|")
    short = 0
    for name in sys.argv[1:] or sorted(set(every) - {"__main__"}):
        # A fresh process each, so that one benchmark's imports and threads do not slow the next.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            for figure in pool.submit(figures_of, name).result():
                short += not figure.met
                print(figure.row(), flush=True)
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
