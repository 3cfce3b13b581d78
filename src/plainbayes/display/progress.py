"""A line in the terminal that shows long work going on, and leaves no trace."""

import sys
import time

_QUIET_SECONDS = 1.5
_REFRESH_SECONDS = 0.2


class Progress:
    """Use it in a `with` block, and call `advance` as points are done."""

    def __init__(self, task: str) -> None:
        self.task = task
        self._depth = self._done = self._width = 0
        self._started = self._next = 0.0

    def __enter__(self) -> None:
        if not self._depth:
            self._started, self._done = time.monotonic(), 0
            self._next = self._started + _QUIET_SECONDS
        self._depth += 1

    def advance(self, points: int) -> None:
        self._done += points
        now = time.monotonic()
        if self._depth and now > self._next and sys.stderr is not None and sys.stderr.isatty():
            self._next = now + _REFRESH_SECONDS
            self._show(f"{self.task[:50]}: {self._done:,} points, {now - self._started:.0f} s")

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._width and not self._depth:
            self._show("")

    def _show(self, line: str) -> None:
        print(f"\r{line:<{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(line)
