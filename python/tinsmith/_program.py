"""Runs the `tinsmith` program.

All work is done in that other process. So it can be stopped at any point, and no failure of it ends the interpreter.
"""

import importlib.metadata
import json
import numbers
import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from ._errors import Error, warn
from ._progress import Progress
from ._scratch import without_folders

Json = dict[str, Any]

# A write that is under way may finish in this time. After it, the program is killed.
GRACE_SECONDS = 5
TICK_SECONDS = 0.25


@dataclass
class Outcome:
    """All that a finished command gave."""

    printed: bytes = b""
    quantized: Json | None = None
    warnings: list[str] = field(default_factory=list)
    failure: str | None = None

    def checked(self) -> "Outcome":
        if self.failure is not None:
            raise Error(self.failure)
        return self

    def json(self) -> Json:
        result: Json = json.loads(self.printed)
        return result


def find() -> Path:
    """The program that was installed with this module, unless `TINSMITH_PROGRAM` names another."""
    if named := os.environ.get("TINSMITH_PROGRAM"):
        return Path(named)
    packages = Path(__file__).absolute().parent.parent
    # After `pip install --target`, the recorded path is wrong.
    places = [packages / "bin" / "tinsmith"]
    for distribution in importlib.metadata.distributions(name="tinsmith", path=[str(packages)]):
        places += [Path(str(file.locate())) for file in distribution.files or [] if file.name == "tinsmith"]
    for place in places:
        if place.is_file():
            return place
    raise Error("the `tinsmith` program is not installed with this module; set TINSMITH_PROGRAM to its path")


def flags(keywords: Mapping[str, object]) -> list[str]:
    """Spells keywords as flags. The program alone knows which there are, and checks their values."""
    spelt = []
    for keyword, value in keywords.items():
        flag = "--" + keyword.replace("_", "-")
        if isinstance(value, bool | np.bool_):
            spelt.append(flag if value else f"{flag}=false")
        elif value is not None:
            spelt += [f"{flag}={text}" for text in _texts(value)]
    return spelt


def _texts(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={each}" for name, each in value.items()]
    if isinstance(value, tuple) and value and all(isinstance(each, numbers.Real) for each in value):
        return [",".join(map(str, value))]
    if isinstance(value, list | tuple):
        return [text for each in value for text in _texts(each)]
    return [os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)]


def start(
    arguments: list[str], stdin: int, stdout: int | IO[bytes], stderr: int | IO[bytes]
) -> subprocess.Popen[bytes]:
    """The program gets its own session, so that a Ctrl-C which is meant for other work does not reach it."""
    command, environment = [str(find()), *arguments], os.environ | {"TINSMITH_EVENTS": "json", "NO_COLOR": "1"}
    try:
        return subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=stderr, env=environment, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise Error(f"cannot start {command[0]}: {error}") from error


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def run(arguments: list[str], task: str) -> Outcome:
    """Runs a command to its end, and shows its progress under the name `task`."""
    outcome, remarks = Outcome(), []
    with (
        tempfile.TemporaryFile() as printed,
        Progress(task) as progress,
        start(arguments, subprocess.DEVNULL, printed, subprocess.PIPE) as process,
    ):
        assert process.stderr
        try:
            for line in _lines(process.stderr, progress):
                if not line.startswith('{"'):
                    remarks.append(line)
                elif "stage" in (event := json.loads(line)):
                    progress.update(event["stage"], event["done"], event["total"])
                elif "warning" in event:
                    outcome.warnings.append(without_folders(event["warning"]))
                else:
                    outcome.quantized = event["quantized"]
            process.wait()
        finally:
            stop(process)
        printed.seek(0)
        outcome.printed = printed.read()
    for warning in outcome.warnings:
        warn(warning)
    outcome.failure = explain(process.returncode, "\n".join(remarks)) if process.returncode else None
    return outcome


def _lines(stream: IO[bytes], progress: Progress) -> Iterator[str]:
    """Yields each line as it comes. All that follows the start of an error is one item, since it may quote a file."""
    waiting, pending = select.poll(), b""
    waiting.register(stream, select.POLLIN)
    while True:
        progress.show()
        if not waiting.poll(1000 * TICK_SECONDS):
            continue
        if not (more := os.read(stream.fileno(), 1 << 16)):
            yield pending.decode(errors="replace")
            return
        pending += more
        while b"\n" in pending and not pending.startswith(b"error: "):
            line, pending = pending.split(b"\n", 1)
            yield line.decode(errors="replace")


def explain(status: int, stderr: str) -> str:
    """Says why the program ended, without the hints that are for a shell."""
    _, found, message = stderr.partition("error: ")
    if status == 2:
        message = message.split("\n\nUsage: ")[0].split("\n\nFor more information")[0]
    if found:
        return without_folders(message.strip())
    cause = f"was ended by a signal: {signal.strsignal(-status)}" if status < 0 else f"exited with {status}"
    return f"the `tinsmith` program {cause}\n{stderr}".strip()
