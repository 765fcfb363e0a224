"""What the module raises and warns of."""

import inspect
import warnings
from pathlib import Path


class Error(Exception):
    """Tinsmith refused a request, or could not finish it. The text names the cause."""

    status: int | None = None
    """What the library's `run` returned, if that is the cause."""


class Warning(UserWarning):
    """Something may not be as you meant it, but the work went on."""


def warn(text: str) -> None:
    """Warns at the line that called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, Warning, stacklevel=level)
