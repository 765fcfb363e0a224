"""Writes a small random ONNX graph for each seed, with ONNX Runtime's outputs, as tests/fixtures has them."""

import argparse
from pathlib import Path

from make_random_models import seed_range
from modelgen.random import batch
from onnxgen.random import catalogue, model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets a folder for each seed")
    parser.add_argument("--seeds", type=seed_range, required=True, metavar="A..B", help="from A up to, but not with, B")
    arguments = parser.parse_args()
    drawn = catalogue.drawn()

    used: set[str] = set()
    lost = 0
    for seed, outcome in batch.outcomes(lambda seed: model.record(arguments.folder / str(seed), seed), arguments.seeds):
        if isinstance(outcome, RuntimeError):
            print(f"seed {seed} has no model: {outcome}", flush=True)
            lost += 1
        else:
            used |= outcome

    print(f"{len(arguments.seeds) - lost} models, and {lost} seeds that the runtime refused or died on")
    print(f"{len(used)} of {len(drawn)} operators; {len(catalogue.LEFT_OUT)} more are left out with a reason")
    if unused := [operator for operator in drawn if operator not in used]:
        print(f"these seeds have no {', '.join(unused)}")


if __name__ == "__main__":
    main()
