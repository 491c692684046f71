"""Has pytest and unittest report their tests. Any Python may run this, however old."""

import os
import sys

if sys.version_info >= (3, 7):  # noqa: UP036
    try:
        import _crewbook

        _crewbook.watch_imports()
    except Exception:
        pass

# A worktree or the installation may have a module of this name too.
sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = _this
