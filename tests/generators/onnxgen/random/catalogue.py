"""What may be drawn: every operator that the importer takes, less those that are left out with a reason."""

import re
from pathlib import Path

from onnxgen.random.generators import GENERATORS
from onnxgen.random.qoperator import FUSED, MICROSOFT

MANUAL = Path(__file__).parents[4] / "docs/operators.md"
"""A test keeps its table equal to the importer's rules."""

LEFT_OUT = {
    "NonMaxSuppression": "the size of its result depends on its input, and Tinsmith pads it",
    f"{MICROSOFT}.DequantizeLinear": "the standard operator's code imports it",
    f"{MICROSOFT}.QuantizeLinear": "the standard operator's code imports it",
    f"{MICROSOFT}.QLinearReduceMean": "ONNX Runtime has no kernel for it on a CPU",
    f"{MICROSOFT}.QLinearWhere": "ONNX Runtime's tools do not write it unless asked, and it has a fixture",
}


def imported() -> list[str]:
    """An operator outside the standard domain has its domain before it."""
    table = MANUAL.read_text().split("<!-- generated: onnx -->")[1].split("<!-- end -->")[0]
    operators = []
    for family, listed in re.findall(r"^\| (.*?) \| (`.*?) \|", table, re.MULTILINE):
        domain = "".join(f"{name}." for name in re.findall(r"`(.*)`", family))
        operators += [domain + name for name in re.findall(r"`(\w+)`", listed)]
    return operators


def drawn() -> list[str]:
    """Stops if the importer takes an operator that has neither a generator nor a reason."""
    operators = [operator for operator in imported() if operator not in LEFT_OUT]
    if missing := [operator for operator in operators if operator not in {*GENERATORS, *FUSED.values()}]:
        raise SystemExit(f"{', '.join(missing)}: add a generator, or a reason to LEFT_OUT in {__file__}")
    return operators
