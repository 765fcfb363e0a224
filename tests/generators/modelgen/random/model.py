"""The model of one seed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from modelgen.body import Body, arguments, results
from modelgen.case import SAMPLES, Operand
from modelgen.meaning import Expected, write_expected
from modelgen.random.catalogue import ALWAYS_MICRO, BEYOND_MICRO, matches
from modelgen.random.dice import Dice, UnsuitableError
from modelgen.random.draft import Draft, Form
from modelgen.recording import MICRO, REFERENCE, Sample, raw

NETWORKS = "ADD:* *POOL_2D:* CONCATENATION:* *CONV_2D:* FULLY_CONNECTED:* LOGISTIC:* MEAN:* MUL:* PAD:* RESHAPE:*"


class Menu:
    """The forms of each sort of model: those of its first operator and of the rest, and the share that is irregular."""

    def __init__(self, forms: Sequence[Form]) -> None:
        micro = [form for form in forms if form.runtime is MICRO]
        networks = [form for form in micro if matches(form, NETWORKS)]
        beyond = [form for form in forms if matches(form, BEYOND_MICRO)]
        mixed = [form for form in forms if form not in beyond]
        litert = [form for form in forms if form.runtime is not MICRO]
        litert += [replace(form, runtime=REFERENCE) for form in micro if not matches(form, ALWAYS_MICRO)]
        # Networks have a share of their own, since the compiler fuses and streams their chains.
        self.sorts = [(micro, micro, 0.0), (networks, networks, 0.0), (mixed, mixed, 0.0), (beyond, litert, 0.0)]
        self.sorts += [(mixed, mixed, 1.0), (beyond, litert, 1.0)]
        self.shares = [30, 20, 18, 8, 20, 4]


def draw(dice: Dice, menu: Menu) -> Draft:
    [(first, rest, irregularity)] = dice.choices(menu.sorts, menu.shares)
    draft = Draft(dice, first, irregularity)
    draft.grow(lambda cases: bool(arguments(cases)))
    draft.forms = rest
    with suppress(UnsuitableError):
        for _ in range(dice.randint(0, 5)):
            draft.grow()
    return draft


def record(folder: Path, seed: int, menu: Menu) -> list[Form]:
    """Writes a fixture, and gives the forms that it uses."""
    dice = Dice(seed)
    draft = draw(dice, menu)
    read, written = {x for case in draft.cases for x in case.inputs}, results(draft.cases)
    inputs = arguments(draft.cases)
    outputs = [y for y in written if y not in read or y is written[-1] or dice.chance(0.15)]
    dice.shuffle(inputs)
    dice.shuffle(outputs)

    def samples(ports: Sequence[Operand]) -> list[Sample]:
        return [[draft.known[x].samples[index] for x in ports] for index in range(SAMPLES)]

    model, runtimes = Body(inputs, draft.cases, outputs).serialize(), {form.runtime for form in draft.used}
    # A kernel that reads memory which it never set seldom gives the same twice.
    if len(runtimes) == 1 and raw(runtimes.pop()(model, samples(inputs), len(outputs))) != raw(samples(outputs)):
        raise RuntimeError(f"{' '.join(map(str, draft.used))} give other results together than alone")
    expected = [draft.known[y].right or Expected(np.stack(draft.known[y].samples)) for y in outputs]
    write_expected(folder, model, samples(inputs), expected)
    (folder / "tolerance.txt").write_text(f"{max(draft.known[y].error for y in outputs):.3g}\n")
    return draft.used
