"""Writes a small random TFLite model for each seed, with its runtime's outputs, as tests/fixtures has them."""

import argparse
import re
from pathlib import Path

from modelgen.random import batch, catalogue, model


def seed_range(text: str) -> range:
    if not (found := re.fullmatch(r"(\d+)\.\.(\d+)", text)):
        raise argparse.ArgumentTypeError("give the first seed and the one after the last, as in 0..40")
    return range(int(found[1]), int(found[2]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets a folder for each seed")
    parser.add_argument("--seeds", type=seed_range, required=True, metavar="A..B", help="from A up to, but not with, B")
    arguments = parser.parse_args()
    forms = catalogue.forms()
    menu = model.Menu(forms)

    def record(seed: int) -> set[str]:
        return {str(form) for form in model.record(arguments.folder / str(seed), seed, menu)}

    used: set[str] = set()
    lost = 0
    for seed, outcome in batch.outcomes(record, arguments.seeds):
        if isinstance(outcome, RuntimeError):
            print(f"seed {seed} has no model: {outcome}", flush=True)
            lost += 1
        else:
            used |= outcome

    imported = list(catalogue.imported())
    print(f"{len(arguments.seeds) - lost} models, and {lost} seeds that the runtime refused or died on")
    for what, covered, drawn, known in (
        ("operators", {each.split(":")[0] for each in used}, {form.operator for form in forms}, dict(imported)),
        ("pairs of an operator and its types", used, forms, imported),
    ):
        print(f"{len(covered)} of {len(drawn)} {what}; {len(known) - len(drawn)} more are left out with a reason")


if __name__ == "__main__":
    main()
