"""Writes one run of a runner into the report, a line of JSON for each event."""

from __future__ import annotations

import functools
import inspect
import os

# Bound now, because tests replace these.
from json import dumps
from os import getpid, write
from typing import Any, Callable

from . import FOLDER

MAX_MESSAGE = 4000


def harmless(function: Callable[..., None]) -> Callable[..., None]:
    """A fault in reporting must not become the runner's."""

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> None:
        try:
            function(*args, **kwargs)
        except Exception:
            pass

    # Before version 1.1, pluggy passes a hook only the arguments that this names.
    guarded.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return guarded


class Report:
    """A run that never ends counts as a failure."""

    def __init__(self, runner: str) -> None:
        self._file = os.open(os.path.join(FOLDER, "events"), os.O_WRONLY | os.O_APPEND)
        self._process = getpid()
        self._run = os.urandom(8).hex()
        self._hidden = {
            name: os.environ.pop(name)
            for name in ("CREWBOOK_REPORT", "PYTHONPATH")
            if name in os.environ
        }
        own = os.path.normpath(os.path.join(FOLDER, "python"))
        paths = self._hidden.get("PYTHONPATH", own).split(os.pathsep)
        others = [path for path in paths if os.path.normpath(path) != own]
        if others:
            os.environ["PYTHONPATH"] = os.pathsep.join(others)
        self._write(event="start", runner=runner, suite=os.getcwd())

    def enter(self, suite: str, name: str) -> None:
        """Says where to lay the blame if the process dies."""
        self._write(event="enter", suite=suite, name=name)

    def test(self, suite: str, name: str, outcome: str, message: str = "") -> None:
        message = message[:MAX_MESSAGE]
        self._write(event="test", suite=suite, name=name, outcome=outcome, message=message)

    @harmless
    def end(self) -> None:
        self._write(event="end")
        os.environ.update(self._hidden)
        os.close(self._file)

    @harmless
    def _write(self, **event: str) -> None:
        # A test may fork, and both halves return.
        if getpid() == self._process:
            line = dumps({"run": self._run, **event}, ensure_ascii=False) + "\n"
            write(self._file, line.encode("utf-8", "replace"))
