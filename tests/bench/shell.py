"""Runs other programs, and turns their errors into failures of one measurement."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

TIME_LIMIT = 1800  # It is in seconds, and only has to end a program that hangs.


class Failure(Exception):
    """One model could not be measured on one target. The others still are."""


def call(
    command: Sequence[str | Path], folder: Path | None = None, reasons: Mapping[int, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command in `folder`. `reasons` explains the exit statuses that print nothing."""
    program = Path(command[0]).name
    try:
        done = subprocess.run(
            command, cwd=folder, input="", capture_output=True, text=True, errors="replace", timeout=TIME_LIMIT
        )
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{program} did not finish in {TIME_LIMIT} seconds") from error
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        printed = f"{program} ended with status {done.returncode}: {' '.join(done.stderr.split())[:600]}"
        raise Failure((reasons or {}).get(done.returncode, printed))
    return done
