"""Functions that draw one use of an operator, by family."""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules
from typing import TypeVar

from modelgen.case import Case
from modelgen.random.draft import Draft, Form, Generator

Draw = TypeVar("Draw", bound=Callable[[Draft, Form], Case | list[Case]])

_GENERATORS: dict[str, Generator] = {}


def generates(
    operators: str, *, rounds: bool = False, jumps: bool = False, is_stateful: bool = False, weight: float = 1
) -> Callable[[Draw], Draw]:
    def register(draw: Draw) -> Draw:
        _GENERATORS.update(dict.fromkeys(operators.split(), Generator(draw, rounds, jumps, is_stateful, weight)))
        return draw

    return register


def by_operator() -> dict[str, Generator]:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return _GENERATORS
