"""Talks to `tinsmith serve`, which keeps a model compiled and holds its state. `serve.rs` describes the messages."""

import contextlib
import io
import json
import os
import struct
import subprocess
import tempfile
import weakref
from typing import IO

from . import _program
from ._errors import Error
from ._program import Json

NUMBER = struct.Struct("<Q")


class Runner:
    """One process, which lasts as long as this object."""

    def __init__(self, arguments: list[str]) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = _program.start(["serve", *arguments], subprocess.PIPE, subprocess.PIPE, self._stderr)
        self._owner = os.getpid()
        self._close = weakref.finalize(self, _close, self._process, self._stderr, self._owner)
        self._exchange(None)

    def is_usable(self) -> bool:
        """A forked process needs a runner of its own."""
        return self._close.alive and self._owner == os.getpid()

    def run(self, arrays: list[bytes]) -> tuple[Json, list[bytes]]:
        return self._exchange([b"run", *arrays])

    def reset(self) -> None:
        self._exchange([b"reset"])

    def _exchange(self, request: list[bytes] | None) -> tuple[Json, list[bytes]]:
        """Any exception ends the process, since a reply that is left unread would answer the next request."""
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        try:
            if request:
                _send(stdin, request)
            return _receive(stdout)
        except (BrokenPipeError, EOFError):
            status = self._process.wait()
            self._stderr.seek(0)
            message = _program.explain(status, self._stderr.read().decode(errors="replace"))
            self._close()
            raise Error(message) from None
        except BaseException:
            self._close()
            raise


def description(printed: bytes) -> Json:
    """The first message, from all that `serve` printed."""
    return _receive(io.BytesIO(printed))[0]


def _send(stream: IO[bytes], parts: list[bytes]) -> None:
    stream.write(NUMBER.pack(len(parts)))
    for part in parts:
        stream.write(NUMBER.pack(len(part)))
        stream.write(part)
    stream.flush()


def _receive(stream: IO[bytes]) -> tuple[Json, list[bytes]]:
    def read(size: int) -> bytes:
        if len(data := stream.read(size)) < size:
            raise EOFError
        return data

    def number() -> int:
        return int(NUMBER.unpack(read(NUMBER.size))[0])

    head, *outputs = (read(number()) for _ in range(number()))
    return json.loads(head), outputs


def _close(process: subprocess.Popen[bytes], stderr: IO[bytes], owner: int) -> None:
    if os.getpid() == owner:
        _program.stop(process)
    for stream in (process.stdin, process.stdout, stderr):
        with contextlib.suppress(BrokenPipeError):
            if stream:
                stream.close()
