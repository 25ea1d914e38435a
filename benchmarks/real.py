"""The default forecast of real tables, beside the stored scores of four peers.

The folder holds the tables, `cases.json` with their settings and those scores, and `cases.py`,
whose `run` splits a table at several origins and scores `frames.forecast`.
"""

import logging
import runpy
import statistics
import time
import warnings
from pathlib import Path

from benchmarks.measure import heading, row


def run(folder: Path) -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    cases = runpy.run_path(str(folder / "cases.py"))
    heading(
        "Real tables, on all cores, with compilation.",
        *("Set", "RMSSE", "Best peer", "Its RMSSE", "Ratio", "95% coverage", "Seconds"),
    )
    ratios = []
    for name, case in cases["read_cases"](folder).items():
        peer, theirs = min(case["peers"].items(), key=lambda item: item[1])
        for holidays in dict.fromkeys([case["holidays"], None]):
            start = time.perf_counter()
            error, coverage = cases["run"](name, folder, holidays=holidays)
            figures = (
                f"{error:.3f}",
                peer,
                f"{theirs:.3f}",
                f"{error / theirs:.3f}",
                f"{coverage:.1%}",
            )
            usual = holidays == case["holidays"]
            row(
                name if usual else f"{name}, without holidays",
                *figures,
                time.perf_counter() - start,
            )
            ratios += [error / theirs] * usual
    print(f"\nThe geometric mean of the ratios is {statistics.geometric_mean(ratios):.3f}.")
