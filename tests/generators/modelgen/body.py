"""Cases that share operands, as a subgraph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from modelgen.case import Case, Operand
from modelgen.file import ABSENT, ModelFile, options


@dataclass(frozen=True)
class Body:
    """As a field of a case's options, it stands for its index in the model."""

    inputs: Sequence[Operand]
    cases: Sequence[Case]
    outputs: Sequence[Operand]

    def serialize(self) -> bytes:
        file = ModelFile()
        return file.serialize(*self._add_to(file))

    def _add_to(self, file: ModelFile) -> tuple[list[int], list[int]]:
        @cache
        def index(x: Operand | None) -> int:
            return x.declare(file) if x else ABSENT

        for case in self.cases:
            fields = {name: x._call_from(file) if isinstance(x, Body) else x for name, x in case.fields.items()}
            table = options(f"{case.table}Options", **fields) if case.table else None
            operands, results = [index(x) for x in case.inputs], [index(y) for y in case.outputs]
            file.operator(case.operator, operands, results, table, case.custom)
        return [index(x) for x in self.inputs], [index(y) for y in self.outputs]

    def _call_from(self, caller: ModelFile) -> int:
        file = ModelFile(caller)
        return file.close(*self._add_to(file))


def results(cases: Sequence[Case]) -> list[Operand]:
    """The tensors that some cases write."""
    return [y for case in cases for y in case.outputs if y.kind != "resource"]


def arguments(cases: Sequence[Case]) -> list[Operand]:
    """The tensors that some cases need at run time, and do not write."""
    written = results(cases)
    read = (x for case in cases for x in case.inputs if x and x.kind != "resource" and x not in written)
    return list(dict.fromkeys(x for x in read if x.role not in ("constant", "variable")))
