"""Listens to unittest's text runner, which Django's uses too."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any, Callable

from . import is_wanted
from .report import Report, harmless

__unittest = True  # Keeps these frames out of a failure's traceback.


def attach(unittest: Any) -> None:
    runner, program = unittest.TextTestRunner, unittest.TestProgram
    run, make_result, create_tests = runner.run, runner._makeResult, program.createTests
    waiting: list[Report] = []

    def reported_creation(self: Any, *args: Any, **kwargs: Any) -> Any:
        report = _start()
        created = create_tests(self, *args, **kwargs)
        if report:
            report.end()
        return created

    def reported_run(self: Any, *args: Any, **kwargs: Any) -> Any:
        report = _start()
        if report:
            self.failfast = False
            waiting.append(report)
        result = run(self, *args, **kwargs)
        if report:
            waiting.clear()
            report.end()
        return result

    def heard_result(self: Any) -> Any:
        result = make_result(self)
        if waiting:
            _Listener(waiting.pop()).listen_to(result)
        return result

    runner.run, runner._makeResult = reported_run, heard_result
    program.createTests = reported_creation


def _start() -> Report | None:
    try:
        return Report("unittest") if is_wanted() else None
    except OSError:
        return None


class _Listener:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.running: Any = None
        self.outcome = ("passed", "")

    @harmless
    def listen_to(self, result: Any) -> None:
        listeners: dict[str, Callable[..., None]] = {
            "startTest": self.start,
            "stopTest": self.stop,
            "addSubTest": self.subtest,
            "addError": lambda test, error: self.note(test, "failed", _gist(error)),
            "addFailure": lambda test, error: self.note(test, "failed", _gist(error)),
            "addSkip": lambda test, _: self.note(test, "skipped"),
            "addExpectedFailure": lambda test, _: self.note(test, "skipped"),
            "addUnexpectedSuccess": lambda test: self.note(test, "failed", "unexpected success"),
        }
        for name, listener in listeners.items():
            setattr(result, name, _both(harmless(listener), getattr(result, name)))

    def start(self, test: Any) -> None:
        self.running, self.outcome = test, ("passed", "")
        self.report.enter(*_place(test))

    def stop(self, test: Any) -> None:
        self.running = None
        self.write(test, *self.outcome)

    def subtest(self, test: Any, subtest: Any, error: Any) -> None:
        if error is None:
            self.write(subtest, "passed", "")
        else:
            self.write(subtest, "failed", _gist(error))
            self.note(test, "failed", _gist(error))

    def note(self, test: Any, outcome: str, message: str = "") -> None:
        if test is not self.running:
            self.write(test, outcome, message)
        elif self.outcome[0] != "failed":
            self.outcome = (outcome, message)

    def write(self, test: Any, outcome: str, message: str) -> None:
        suite, name = _place(test)
        if name or outcome == "failed":
            self.report.test(suite, name, outcome, message)


def _both(first: Callable[..., None], second: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        first(*args, **kwargs)
        return second(*args, **kwargs)

    return call


def _place(test: Any) -> tuple[str, str]:
    kind = type(test)
    if kind.__name__ == "_SubTest":
        suite, name = _place(test.test_case)
        return suite, f"{name} {test._subDescription()}"
    if kind.__module__ == "unittest.loader":
        # It stands for a module that could not be imported.
        return _file(test._testMethodName), ""
    if kind.__name__ == "_ErrorHolder":
        # "setUpClass (module.Class)" or "setUpModule (module)"
        step, _, owner = test.id().rstrip(")").partition(" (")
        return _file(owner if step.endswith("Module") else owner.rpartition(".")[0]), ""
    if kind.__module__ == "doctest":
        return str(test._dt_test.filename), str(test.id())
    name, module = str(test.id()), kind.__module__ + "."
    if name.startswith(module):
        name = name[len(module) :].replace(".", "::", 1)
    return _file(kind.__module__), name


def _file(module: str) -> str:
    file = getattr(sys.modules.get(module), "__file__", None)
    if file:
        return os.path.abspath(str(file))
    paths = (os.path.join(folder, *module.split(".")) + ".py" for folder in sys.path)
    return next((os.path.abspath(path) for path in paths if os.path.isfile(path)), module)


def _gist(error: Any) -> str:
    text = "".join(traceback.format_exception_only(error[0], error[1]))
    # A failed import holds the whole traceback of its cause.
    return text.strip().splitlines()[-1] if "Failed to import test module" in text else text
