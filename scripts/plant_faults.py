"""Plants faults in a copy of the compiler, and checks that the soak catches each one.

All go into one build, each behind a test of the variable PLANTED. With --check, it only looks for their places.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target/planted"
GRAPHS = "graphs 0..4000"
MODELS = "models models"
HELIUM = "--emulate-every 1 --board mps3-an547 graphs 0..400"


@dataclass(frozen=True)
class Fault:
    name: str
    file: str
    # Rust expressions. The first occurs once in the file.
    right: str
    wrong: str
    soak: str = GRAPHS


FAULTS = [
    Fault(
        "rounding: a negative half goes up in an int8 layer",
        "lower/src/quant/requantizer.rs",
        "&high + (&high >> 31)",
        "high.clone()",
    ),
    Fault(
        "rounding: a negative half goes up in a formula or a wide layer",
        "lower/src/kernels/formula/operations.rs",
        "mask.unsigned_shr(1) - (value >> 31)",
        "mask.unsigned_shr(1)",
    ),
    Fault(
        "rounding: a high product is truncated",
        "lower/src/kernels/formula/operations.rs",
        "a.to(Type::I64) * b.to(Type::I64) + (1 << 30)",
        "a.to(Type::I64) * b.to(Type::I64)",
    ),
    Fault(
        "rounding: the interpreter quantizes halves to even",
        "reference/src/elementwise.rs",
        "(real / scale).round()",
        "(real / scale).round_ties_even()",
    ),
    Fault(
        "border: a column of padding is taken for the image",
        "lower/src/kernels/geometry.rs",
        "axis.pad_before + self.width",
        "axis.pad_before + self.width + 1",
    ),
    Fault(
        "border: a pool takes a tap too many",
        "lower/src/kernels/pool.rs",
        "Expr::from(len) - start",
        "Expr::from(len + 1) - start",
    ),
    Fault(
        "border: a formula's read is clamped one too far",
        "lower/src/kernels/formula/nest.rs",
        "value.max(0).min(len - 1)",
        "value.max(0).min(len)",
    ),
    Fault(
        "border: a pass folds a pad into the wrong axes",
        "optimize/src/pads.rs",
        "Some((inputs[0], [rows, columns]))",
        "Some((inputs[0], [(rows.1, rows.0), columns]))",
    ),
    Fault(
        "border: odd padding goes first, in the interpreter and the kernels alike",
        "graph/src/op/window.rs",
        "Self { pad_before: padding / 2, pad_after: padding.div_ceil(2), ..self }",
        "Self { pad_after: padding / 2, pad_before: padding.div_ceil(2), ..self }",
        MODELS,
    ),
    Fault(
        "tail: a store writes one lane too many",
        "lower/src/kernels/lanes.rs",
        "count >= lanes",
        "count + 1 >= lanes",
    ),
    Fault(
        "tail: Helium's mask has one lane too many",
        "lower/src/kernels/lanes.rs",
        "lane < count",
        "lane <= count",
        HELIUM,
    ),
    Fault(
        "tail: a formula skips an odd last element",
        "lower/src/kernels/formula/nest.rs",
        "run(count % lanes, 1)",
        "run(count % lanes / 2 * 2, 1)",
    ),
    Fault(
        "plan: scratch gets half its room",
        "lower/src/plan/workspace.rs",
        "variant.scratch.next_multiple_of(align)",
        "(variant.scratch / 2).next_multiple_of(align)",
    ),
    Fault(
        "plan: a convolution declares half its scratch",
        "lower/src/kernels/conv.rs",
        "gather.scratch(pixels)",
        "gather.scratch(pixels) / 2",
    ),
    Fault(
        "plan: a tile that spans rows declares no lag",
        "lower/src/kernels/geometry.rs",
        "(pixels - 1).div_ceil(width)",
        "0",
    ),
    Fault(
        "plan: a formula that strays claims to read in step",
        "lower/src/kernels/formula/access.rs",
        "self.walks[access.walk] == walk",
        "true",
    ),
    Fault(
        "plan: state is overwritten while it is still read",
        "lower/src/cells.rs",
        "later < last_reader",
        "false",
    ),
    Fault(
        "guard: no block has room for a read past its end",
        "lower/src/isa/mod.rs",
        "profile.over_read.max(4 * (arithmetic.integers.lanes - 1))",
        "0",
    ),
    Fault(
        "guard: a read passes the end of the state",
        "lower/src/lib.rs",
        "bytes + machine.profile.over_read",
        "bytes",
    ),
    Fault(
        "guard: a layer's weights end before their last zeros",
        "lower/src/emit.rs",
        "layer.kernel.constants(stepping.variant)",
        "let mut bytes = layer.kernel.constants(stepping.variant);"
        " while bytes.len() > 1 && bytes.ends_with(&[0]) { bytes.pop(); } bytes",
    ),
]


def planted_sources() -> dict[str, str]:
    sources = {fault.file: (ROOT / "toolchain" / fault.file).read_text() for fault in FAULTS}
    for number, fault in enumerate(FAULTS):
        if (count := sources[fault.file].count(fault.right)) != 1:
            sys.exit(f"{fault.file} has `{fault.right}` {count} times. Find a new place for `{fault.name}`")
        is_planted = f'std::env::var("PLANTED").is_ok_and(|planted| planted == "{number}")'
        choice = f"(if {is_planted} {{ {fault.wrong} }} else {{ {fault.right} }})"
        sources[fault.file] = sources[fault.file].replace(fault.right, choice)
    return sources


def build(sources: dict[str, str]) -> None:
    shutil.copytree(
        ROOT, COPY, ignore=lambda folder, _: ["target", ".git"] * (Path(folder) == ROOT), dirs_exist_ok=True
    )
    for file, text in sources.items():
        (COPY / "toolchain" / file).write_text(text)
    cargo = ["cargo", "build", "--workspace", "--bin", "tinsmith-soak", "--target-dir", "target"]
    subprocess.run(cargo, cwd=COPY, check=True, stderr=subprocess.DEVNULL)
    models = [sys.executable, "tests/generators/make_random_models.py", "models", "--seeds", "0..200"]
    subprocess.run(models, cwd=COPY, check=True, stdout=subprocess.DEVNULL)


def soak(planted: str, arguments: str) -> list[str]:
    command = ["target/debug/tinsmith-soak", "--max-failures", "1", *arguments.split()]
    environment = os.environ | {"PLANTED": planted}
    run = subprocess.run(command, cwd=COPY, env=environment, check=False, stdout=subprocess.PIPE, text=True)
    return [line for line in run.stdout.splitlines() if line.startswith("FAILED")]


def is_caught(number: int, fault: Fault) -> bool:
    failures = soak(str(number), fault.soak)
    print(fault.name, f"\n    {failures[0][:160] if failures else 'MISSED'}", flush=True)
    if not failures:
        return False
    seed = int(re.findall(r"\d+", failures[0])[0])
    if anyway := soak("none", re.sub(r"\d+\.\.\d+", f"{seed}..{seed + 1}", fault.soak)):
        sys.exit(f"with no fault: {anyway[0]}")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--only", default="", metavar="TEXT", help="the faults whose names have this text")
    arguments, sources = parser.parse_args(), planted_sources()
    if arguments.check:
        return
    build(sources)
    chosen = {number: fault for number, fault in enumerate(FAULTS) if arguments.only in fault.name}
    missed = sum(not is_caught(number, fault) for number, fault in chosen.items())
    sys.exit(f"{missed} of {len(chosen)} faults were missed" if missed else None)


if __name__ == "__main__":
    main()
