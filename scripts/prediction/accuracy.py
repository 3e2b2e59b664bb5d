"""Prints the table of docs/expected.md: how far the program's predictions are from measurements."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

import kernels
import measured
import scores
import serving

# Each part takes the build folder and the folder of measurements, and gives lines of the table.
PARTS: dict[str, Callable[[Path, Path], Iterable[scores.Score]]] = {
    "gemms": kernels.gemm_scores,
    "experts": kernels.expert_scores,
    "collectives": kernels.collective_scores,
    "serving": serving.serving_scores,
    "cpu": lambda build, _: kernels.cpu_scores(build),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder with the tests' tools")
    parser.add_argument("--data", type=Path, default=measured.DEFAULT_FOLDER)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    if options.only != ["cpu"] and not measured.targets(options.data, "gemm"):
        parser.error(f"{options.data} has no measurements; name their folder with --data")
    print(scores.HEADINGS)
    for part in options.only:
        for score in PARTS[part](options.build, options.data):
            print(scores.line_of(score), flush=True)


if __name__ == "__main__":
    main()
