"""Shows how long work is going, in a notebook or on a terminal."""

import html
import sys
import time
from typing import Any

# Shorter work shows nothing.
QUIET_SECONDS = 0.5
REDRAW_SECONDS = 0.2
CLEAR_LINE = "\r\x1b[K"


class Progress:
    """One line, which is taken away at the end."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._stage: tuple[str, int, int] | None = None
        self._start = time.monotonic()
        self._due = self._start + QUIET_SECONDS
        self._display: Any = None
        self._is_on_terminal = False

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.update({"text/html": "", "text/plain": ""}, raw=True)
        elif self._is_on_terminal:
            print(CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def update(self, stage: str, done: int, total: int) -> None:
        self._stage = (stage, done, total)

    def show(self) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + REDRAW_SECONDS
        text, bar = f"{self._task}, {now - self._start:.0f} s", "<progress></progress>"
        if self._stage:
            stage, done, total = self._stage
            text, bar = f"{text}: {stage} {done}/{total}", f'<progress value="{done}" max="{total}"></progress>'
        forms = {"text/html": f"{bar} {html.escape(text)}", "text/plain": text}
        ipython = sys.modules.get("IPython")
        if self._display:
            self._display.update(forms, raw=True)
        elif ipython and hasattr(ipython.get_ipython(), "kernel"):
            self._display = ipython.display.display(forms, raw=True, display_id=True)
        elif sys.stderr and sys.stderr.isatty():
            self._is_on_terminal = True
            print(CLEAR_LINE + text, end="", file=sys.stderr, flush=True)
