"""A model that grows by an operator at a time.

Each operator is run alone as it is added. So the next knows the very numbers that it will meet, and can choose its
scales by them, or decline them where its result would be undefined.
"""

import math
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from modelgen import meaning
from modelgen.body import Body, arguments, results
from modelgen.case import SAMPLES, USUAL, Case, Operand
from modelgen.file import Array, Shape
from modelgen.meaning.reals import has_meaning
from modelgen.random.dice import RANKS, Dice, UnsuitableError, require
from modelgen.random.irregular import irregular
from modelgen.recording import Runtime, Sample, run_where_possible

ATTEMPTS = 200
ELEMENTS = 1500
"""The most that a result has."""
ROUNDING = 2e-6
"""What one operator's floats may be off by, as a share of the largest that it reads or writes."""
WORST_ERROR = 1e-3
"""Likewise, for all the operators before a result."""


@dataclass(frozen=True)
class Generator:
    draw: Callable[["Draft", "Form"], Case | list[Case]]
    """A list is of cases that only run together. Their results have been through `as_result`."""
    rounds: bool
    """Whether its floats may differ from one implementation to another."""
    jumps: bool
    """Whether a small change in a float may make a large one in a float result."""
    is_stateful: bool
    weight: float


@dataclass(frozen=True)
class Form:
    """An operator on certain types."""

    operator: str
    kinds: tuple[str, ...]
    """The element types of the data, and then of any weights that differ."""
    result: str
    generator: Generator
    runtime: Runtime
    weight: float

    @property
    def kind(self) -> str:
        return self.kinds[0]

    @property
    def is_hybrid(self) -> bool:
        """Such a layer rounds its float input to 8 bits."""
        return set(self.kinds) == {"f32", "i8"}

    def __str__(self) -> str:
        return f"{self.operator}:{'*'.join(self.kinds)}" + f">{self.result}" * (self.result != self.kind)


@dataclass(frozen=True)
class Known:
    samples: list[Array]
    error: float = 0.0
    """How far another implementation's floats may be from these."""
    right: meaning.Expected | None = None
    """What the result must be, if these are not the bits to match. No later operator reads such a result."""


class Draft:
    def __init__(self, dice: Dice, forms: Sequence[Form], irregularity: float = 0) -> None:
        """`irregularity` is the share of operators that get a quantization which converters do not write."""
        self.dice, self.forms, self.irregularity = dice, forms, irregularity
        self.cases: list[Case] = []
        self.used: list[Form] = []
        self.known: dict[Operand, Known] = {}
        self.values: list[Operand] = []
        """What the next operator may read. The newest is last."""
        self._picked: list[Operand] = []

    def inner(self, values: Sequence[Operand], forms: Sequence[Form]) -> "Draft":
        """The draft of a subgraph that is given these values."""
        inner = Draft(self.dice, forms)
        inner.known, inner.values = self.known, list(values)
        return inner

    def pick(
        self,
        kind: str,
        ranks: Container[int] = range(6),
        *,
        shape: Shape | None = None,
        within: tuple[float, float] | None = None,
    ) -> Operand:
        """A value that the model has if one suits, and else a new input. `within` bounds the stored numbers."""
        for x in self._candidates():
            fits = x.kind == kind and len(x.shape) in ranks and shape in (None, x.shape)
            if fits and (not within or within[0] <= self.stored(x).min() <= self.stored(x).max() <= within[1]):
                self._picked.append(x)
                return x
        if shape is None:
            shape = self.dice.shape(self.dice.choice([rank for rank in RANKS if rank in ranks]))
        return self.new(replace(self.dice.tensor(kind, shape), bounds=within))

    def like(self, x: Operand, shape: Shape) -> Operand:
        """A further operand with the kind and the quantization of `x`."""
        for other in self._candidates():
            if (other.kind, other.shape, other.scales, other.zero_point) == (x.kind, shape, x.scales, x.zero_point):
                return other
        return self.new(Operand(x.kind, shape, x.scales, x.zero_point))

    def new(self, x: Operand) -> Operand:
        """An input, or at times a constant if the operator has another operand."""
        samples = self.dice.samples(x, SAMPLES)
        if self._picked and self.dice.chance(0.4):
            x, samples = replace(x, role="constant", contents=samples[0]), samples[:1] * SAMPLES
        self.known[x] = Known(samples)
        self._picked.append(x)
        return x

    def _candidates(self) -> list[Operand]:
        values = self.values[::-1] if self.dice.chance(0.75) else self.dice.sample(self.values, len(self.values))
        return values if self.dice.chance(0.15) else [x for x in values if x not in self._picked]

    def stored(self, x: Operand) -> Array:
        """The numbers of a value, with the samples as a last axis so that broadcasting keeps them apart."""
        return np.stack(self.known[x].samples, -1).astype(np.float64)

    def real(self, x: Operand) -> Array:
        return np.asarray((self.stored(x) - x.zero_point) * x.scale)

    def grow(self, accepts: Callable[[list[Case]], bool] = bool, like: Operand | None = None) -> None:
        """Adds an operator, which mostly reads what the model has. Its result has any quantization of `like`."""
        is_joined = bool(self.values) and self.dice.chance(0.95)
        for _ in range(ATTEMPTS):
            kind = self.dice.choice(self.values[-2:]).kind if is_joined else None
            forms = [form for form in self.forms if not kind or kind in form.kinds or form.kind == "any"] or self.forms
            [form] = self.dice.choices(forms, [form.weight for form in forms])
            self._picked = []
            with suppress(UnsuitableError), np.errstate(all="ignore"):
                drawn = form.generator.draw(self, form)
                cases = drawn if isinstance(drawn, list) else [settled(drawn, self.dice)]
                is_irregular = len(cases) == 1 and self.dice.chance(self.irregularity)
                if is_irregular:
                    cases = [irregular(cases[0], self.dice, self._requantized)]
                elif like and like.scales:
                    require(len(cases) == 1 and has_meaning(cases[0]))
                    outputs = [y.quantized(like.scale, like.zero_point) for y in cases[-1].outputs]
                    cases[-1], is_irregular = replace(cases[-1], outputs=outputs), True
                require(accepts(cases) and (not is_joined or any(x in self.values for x in arguments(cases))))
                self._add(form, cases, is_irregular=is_irregular)
                return
        raise UnsuitableError

    def _requantized(self, x: Operand, scale: float, zero_point: int) -> Operand:
        """A new operand with the stored numbers of `x`, under another quantization."""
        other = replace(x.quantized(scale, zero_point), role="input" if x.role == "output" else x.role)
        if x in self.known:
            self.known[other] = self.known[x]
        return other

    def _add(self, form: Form, cases: list[Case], *, is_irregular: bool) -> None:
        inputs, outputs = arguments(cases), results(cases)
        require(all(0 < math.prod(y.shape) <= ELEMENTS for y in outputs))
        given = [self.known[x] for x in inputs]
        is_exact = not any(each.error for each in given)
        require(is_exact or not (form.generator.jumps or form.is_hybrid or any(y.kind != "f32" for y in outputs)))

        model = Body(inputs, cases, outputs).serialize()
        if is_irregular:
            self._require_taken(form, model, [each.samples for each in given], len(outputs))
        found = self._run(form, model, [each.samples for each in given], len(outputs))
        shaken = found if is_exact else self._run(form, model, [self._shake(each) for each in given], len(outputs))
        peak = max((_peak(each) for each in [*found, *(each.samples for each in given)]), default=0.0)
        for y, samples, others in zip(outputs, found, shaken, strict=True):
            error = 0.0
            if y.kind == "f32":
                require(peak < 1e12)
                error = 2 * _peak([a - b for a, b in zip(samples, others, strict=True)])
                # A subgraph's own draft has found an error already.
                error += ROUNDING * peak * form.generator.rounds + self.known.get(y, Known([])).error
                require(error <= WORST_ERROR * _peak(samples))
            self.known[y] = Known(samples, error)
        if len(cases) == 1 and given:
            operands = {x: np.stack(each.samples) for x, each in zip(inputs, given, strict=True)}
            verdicts = meaning.expected(cases[0], operands, [np.stack(samples) for samples in found], form.runtime)
            for y, right in zip(outputs, verdicts, strict=True):
                self.known[y] = replace(self.known[y], right=None if right.greatest is None else right)
        self.cases += cases
        self.used.append(form)
        fresh = [x for x in inputs if x in self._picked and x not in self.values]
        self.values += [x for x in fresh + outputs if _is_usual(x) and not self.known[x].right]

    def _require_taken(self, form: Form, model: bytes, inputs: Sequence[list[Array]], outputs: int) -> None:
        """What the runtime refuses, the importer may refuse too."""
        try:
            run_where_possible(model, _by_sample(inputs), outputs, [form.runtime])
        except ValueError as error:
            raise UnsuitableError from error

    def _run(self, form: Form, model: bytes, inputs: Sequence[list[Array]], outputs: int) -> list[list[Array]]:
        """Takes each input's samples to each output's."""
        try:
            return [list(each) for each in zip(*form.runtime(model, _by_sample(inputs), outputs), strict=True)]
        except (RuntimeError, ValueError) as error:
            raise RuntimeError(f"{form}: {error}") from error

    def _shake(self, known: Known) -> list[Array]:
        """Running these shows what an operator makes of its operands' errors."""
        signs = [self.dice.arrays.choice((-1, 1), x.shape) for x in known.samples]
        pairs = zip(known.samples, signs, strict=True)
        return [np.asarray(x + sign * known.error, x.dtype) if known.error else x for x, sign in pairs]


def settled(case: Case, dice: Dice) -> Case:
    """With contents for its constants, and results of its own."""
    inputs = [x and x.settled(dice.arrays) for x in case.inputs]
    return replace(case, inputs=inputs, outputs=[y.as_result() for y in case.outputs])


def _by_sample(inputs: Sequence[list[Array]]) -> list[Sample]:
    return [[each[index] for each in inputs] for index in range(SAMPLES)]


def _is_usual(x: Operand) -> bool:
    """Whether it is quantized as every operator on its kind expects."""
    return x.role != "variable" and bool(x.scales) == (x.kind in USUAL) and not (x.kind == "i16" and x.zero_point)


def _peak(samples: Sequence[Array]) -> float:
    """The largest magnitude of any float. That of a NaN is infinite."""
    return float(np.nan_to_num(np.abs(samples).max(), nan=math.inf)) if samples[0].dtype.kind == "f" else 0.0
