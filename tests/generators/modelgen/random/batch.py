"""Works through seeds in a child process, since a runtime may abort or hang on a model."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar

T = TypeVar("T")

SECONDS = 30
"""The most that one seed may take."""


def outcomes(work: Callable[[int], T], seeds: range) -> Iterator[tuple[int, T | RuntimeError]]:
    """A runtime's refusal or death is an outcome. Any other exception is a fault of ours, and is raised."""
    while seeds:
        reader, writer = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=_serve, args=(work, seeds, writer))
        child.start()
        writer.close()
        with suppress(EOFError):
            while seeds:
                yield seeds[0], reader.recv()
                seeds = seeds[1:]
        child.join()
        if seeds and (child.exitcode or 0) >= 0:
            raise ChildProcessError(f"the generator failed on seed {seeds[0]}")
        if seeds:
            yield seeds[0], RuntimeError(f"the runtime died of {signal.Signals(-(child.exitcode or 0)).name}")
            seeds = seeds[1:]


def _serve(work: Callable[[int], T], seeds: range, writer: Connection) -> None:
    for seed in seeds:
        signal.alarm(SECONDS)
        try:
            writer.send(work(seed))
        except RuntimeError as error:
            writer.send(error)
