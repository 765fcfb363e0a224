"""Builds models, and measures their cycles, instructions, RAM and flash on emulated cores. See docs/benchmark.md."""

import argparse
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from . import emulated, host, models, report
from .machine import MACHINES
from .models import Compiler, Model
from .report import Result
from .shell import Failure

DEFAULT_TARGETS = "cortex-m4f,cortex-m55,rv32imc,host"


def target_list(text: str) -> list[str]:
    targets = [target for word in text.split(",") for target in (MACHINES if word == "all" else [word])]
    for target in targets:
        if target not in MACHINES and target != "host":
            raise argparse.ArgumentTypeError(f"{target!r} is not all, host or one of {', '.join(MACHINES)}")
    return list(dict.fromkeys(targets))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("places", nargs="*", type=Path, metavar="FOLDER_OR_MODEL", help="default: the example and generated networks")
    add(
        "--targets",
        type=target_list,
        default=DEFAULT_TARGETS,
        help=f"any of {', '.join(MACHINES)}, all (those ten) and host, separated by commas (default: %(default)s)",
    )
    add("--flags", type=shlex.split, default=[], help="more flags for tinsmith build, as in --flags='--optimize ram'")
    add("--input", type=Path, action="append", default=[], metavar="FILE", help="a .npy for each input, or one .npz")
    add("--profile", action="store_true", help="also give the cycles and instructions of each function")
    add("--json", action="store_true", help="print the results as one JSON object")
    add("--keep", type=Path, metavar="FOLDER", help="keep the bundles, images and outputs here")
    # scripts/bench passes the programs that it has built.
    add("--tool", type=Path, required=True, help=argparse.SUPPRESS)
    add("--meter", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def measure_all(
    compiler: Compiler, found: Sequence[Model], targets: Sequence[str], meter: Path, work: Path
) -> Iterator[Result]:
    def measure(model: Model, target: str) -> Result:
        folder = Path(mkdtemp(prefix=f"{Path(model.name).name}-{target}-", dir=work))
        try:
            if target == "host":
                return Result(model, target, host.measure(compiler, model, folder))
            return Result(model, target, emulated.measure(compiler, model, target, meter, folder))
        except Failure as failure:
            return Result(model, target, failure)

    jobs = [(model, target) for target in targets if target != "host" for model in found]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(lambda job: measure(*job), jobs)
    # This computer is timed last, and one model at a time, so that nothing of ours competes with it.
    if "host" in targets:
        yield from (measure(model, "host") for model in found)


def run(arguments: argparse.Namespace, scratch: Path) -> list[Result]:
    found = models.find(arguments.places or models.own_models(scratch / "networks"), arguments.input)
    work = (arguments.keep or scratch).resolve()
    work.mkdir(parents=True, exist_ok=True)
    compiler = Compiler(arguments.tool, arguments.flags)
    results = measure_all(compiler, found, arguments.targets, arguments.meter, work)
    if arguments.json:
        return report.print_json(results, arguments.profile)
    return report.print_tables(results, max(len(model.name) for model in found), arguments.profile)


def main() -> None:
    arguments = parse_arguments()
    try:
        with TemporaryDirectory() as scratch:
            results = run(arguments, Path(scratch))
    except (Failure, OSError) as error:
        sys.exit(f"bench: {error}")
    if failed := sum(isinstance(result.outcome, Failure) for result in results):
        sys.exit(f"bench: {failed} of {len(results)} measurements failed")


if __name__ == "__main__":
    main()
