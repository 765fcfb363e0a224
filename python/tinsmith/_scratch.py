"""Folders for the files that the module hands to the program."""

import os
import re
import shutil
import tempfile
import weakref
from pathlib import Path

PREFIX = "tinsmith-python-"


class Scratch:
    """A private folder, which lasts as long as this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX)).absolute()
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()


def _remove(path: Path, owner: int) -> None:
    # A forked process, such as a DataLoader's worker, must leave its parent's files alone.
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)


def without_folders(message: str) -> str:
    """Leaves only the names of scratch files in a message, since their folders mean nothing to a user."""
    return re.sub(re.escape(os.path.join(tempfile.gettempdir(), PREFIX)) + r"\w+/", "", message)
