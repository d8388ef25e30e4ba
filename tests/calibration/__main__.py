"""Run the designs in full, and print a Markdown table. Exit with status 1 if a rate is out of bounds."""

import argparse
import sys

import numpy as np
from joblib import Parallel, delayed

from calibration.registry import load_designs


def main():
    parser = argparse.ArgumentParser("python -m calibration", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="run the designs whose names contain one")
    parser.add_argument("--jobs", type=int, default=-1, help="worker processes; default: one for each core")
    arguments = parser.parse_args()
    designs = [
        design
        for name, design in load_designs().items()
        if any(pattern in name for pattern in arguments.patterns)
    ]
    results = Parallel(arguments.jobs, return_as="generator")(
        delayed(design.run_studies)(range(design.study_count)) for design in designs
    )
    print("| design | measurement | studies | mean | within bounds |\n| --- | --- | --- | --- | --- |")
    failure_count = 0
    for design, result in zip(designs, results, strict=True):
        for measurement, values in result.items():
            accepted = measurement.accepts(values)
            failure_count += not accepted
            cells = (
                design.name,
                measurement.name,
                len(values),
                f"{np.mean(values):.3f}",
                ("NO", "yes")[accepted],
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()
