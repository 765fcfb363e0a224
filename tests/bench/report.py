"""Prints the results, as a table for each target or as JSON."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from statistics import geometric_mean

from .emulated import Cost
from .host import ROUNDS, Times
from .models import Json, Model
from .shell import Failure


@dataclass(frozen=True)
class Result:
    model: Model
    target: str
    outcome: Cost | Times | Failure


def heading(target: str, width: int) -> str:
    if target == "host":
        return (
            f"host, beside LiteRT {version('ai-edge-litert')} with XNNPACK or ONNX Runtime {version('onnxruntime')}, "
            "on one thread: microseconds for a run\n"
            f"Medians of {ROUNDS} interleaved rounds. Each time includes a call from Python. Above 1, we are faster.\n"
            f"{'':{width}}{'Tinsmith':>14}{'runtime':>14}{'ratio':>9}"
        )
    return (
        f"{target}: cycles modelled from a run on QEMU; RAM and flash in bytes; misses per 100 instructions\n"
        f"{'':{width}}{'cycles':>14}{'instructions':>14}{'MACs':>13}{'RAM':>11}{'flash':>11}{'misses':>8}"
    )


def figures(outcome: Cost | Times | Failure) -> str:
    if isinstance(outcome, Failure):
        return f"  failed: {outcome}"
    if isinstance(outcome, Times):
        ours, theirs = outcome.microseconds, outcome.peer()
        return f"{ours:14,.1f}" + (f"{theirs:14,.1f}{theirs / ours:9.2f}" if theirs else "")
    return (
        f"{outcome.cycles:14,}{outcome.instructions:14,}{outcome.macs:13,}"
        f"{outcome.ram:11,}{outcome.flash:11,}{outcome.misses:8.2f}"
    )


def print_tables(results: Iterable[Result], name_width: int, profile: bool) -> list[Result]:
    """Prints each result as it arrives, and returns them all. Those of `host` must come last."""
    width = max(name_width, len("geometric mean"))
    seen: list[Result] = []
    for result in results:
        if not seen or result.target != seen[-1].target:
            print(("\n" if seen else "") + heading(result.target, width))
        seen.append(result)
        print(f"{result.model.name:{width}}{figures(result.outcome)}", flush=True)
        if profile and isinstance(result.outcome, Cost):
            for function in result.outcome.functions:
                print(f"{'':{width}}{function.cycles:14,}{function.instructions:14,}  {function.name}")
    times = [result.outcome for result in seen if isinstance(result.outcome, Times)]
    ratios = [theirs / each.microseconds for each in times if (theirs := each.peer())]
    if len(ratios) > 1:
        print(f"{'geometric mean':{width + 28}}{geometric_mean(ratios):9.2f}")
    return seen


def as_json(result: Result, profile: bool) -> Json:
    fields = {"failure": str(result.outcome)} if isinstance(result.outcome, Failure) else asdict(result.outcome)
    if not profile:
        fields.pop("functions", None)
    return {"model": result.model.name, "target": result.target, **fields}


def print_json(results: Iterable[Result], profile: bool) -> list[Result]:
    seen = list(results)
    print(json.dumps({"format": 1, "results": [as_json(result, profile) for result in seen]}, indent=2))
    return seen
