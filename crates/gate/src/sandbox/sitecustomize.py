"""Makes editable installs import a worktree's code, where they name the owner's checkout.

Python runs this after it has read the installs' records. Each path keeps its place in the order of
search, so nothing is shadowed that was not before.
"""
import os
import sys


def _redirect(checkout, worktree):
    # type: (str, str) -> None
    def moved(path):
        # type: (str) -> str
        def is_in(folder):
            # type: (str) -> bool
            return (str(path) + os.sep).startswith(folder + os.sep)

        is_installed = is_in(sys.prefix) and sys.prefix.startswith(checkout + os.sep)
        if not is_in(checkout) or is_in(worktree) or is_installed:
            return path
        return worktree + str(path)[len(checkout):]

    sys.path[:] = map(moved, sys.path)
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            tables = [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
        elif name == "editables.redirector":
            tables = [getattr(module.RedirectingFinder, "_redirections", {})]
        else:
            continue
        for table in tables:
            for key, value in table.items():
                table[key] = list(map(moved, value)) if isinstance(value, list) else moved(value)


if "CREWBOOK_CHECKOUT" in os.environ and "CREWBOOK_WORKTREE" in os.environ:
    _redirect(os.environ["CREWBOOK_CHECKOUT"], os.environ["CREWBOOK_WORKTREE"])

# The installation may have a module of this name too.
sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = _this
