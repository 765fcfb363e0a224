"""The table of generators."""

from collections.abc import Callable

from onnxgen.random.draft import Draft
from onnxgen.random.value import Value

Generator = Callable[[Draft, str], Value | list[Value]]

GENERATORS: dict[str, Generator] = {}


def draws(operators: str) -> Callable[[Generator], Generator]:
    """Makes a function the generator of these operators."""

    def register(generator: Generator) -> Generator:
        GENERATORS.update(dict.fromkeys(operators.split(), generator))
        return generator

    return register
