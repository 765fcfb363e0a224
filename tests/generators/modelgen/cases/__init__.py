"""The cases of every operator, by family. Each module has a function `cases`."""

from importlib import import_module
from pkgutil import iter_modules

from modelgen.case import Case


def by_fixture() -> dict[str, list[Case]]:
    grouped: dict[str, list[Case]] = {}
    for module in iter_modules(__path__):
        for case in import_module(f"{__name__}.{module.name}").cases():
            name = case.operator.lower() + ("_hybrid" if case.is_hybrid else "")
            grouped.setdefault(case.fixture or f"op_{name}", []).append(case)
    return grouped
