"""Waits for a test runner to be imported, so that other programs pay nothing."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


def is_wanted() -> bool:
    """False in whatever a test starts."""
    return os.path.normpath(os.environ.get("CREWBOOK_REPORT", "")) == os.path.normpath(FOLDER)


def watch_imports() -> None:
    if is_wanted():
        sys.meta_path.insert(0, _Watcher())


def _attach(module: Any) -> None:
    if module.__name__ == "unittest":
        from . import for_unittest

        for_unittest.attach(module)
    else:
        # Not PYTEST_PLUGINS: pytest would refuse to start wherever that variable reaches it and
        # PYTHONPATH does not.
        module.default_plugins += (__name__ + ".for_pytest",)


class _Watcher:
    def __init__(self) -> None:
        self.awaited = {"unittest", "_pytest.config"}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.awaited:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        spec = PathFinder.find_spec(name, path)
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        awaited = self.awaited

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                awaited.discard(name)
                try:
                    _attach(module)
                except Exception:
                    pass  # A runner of an unknown make runs as before.

        spec.loader = Loader(name, spec.loader.path)
        return spec
