"""The plugin for pytest. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from typing import Any

import pytest

from . import FOLDER, is_wanted
from .report import Report, harmless


@pytest.hookimpl(tryfirst=True)
@harmless
def pytest_load_initial_conftests(early_config: Any) -> None:
    if is_wanted():
        early_config.pluginmanager.register(Plugin(early_config), "crewbook")


class Plugin:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        with open(os.path.join(FOLDER, "only.json"), encoding="utf-8") as file:
            self.only = {(os.path.realpath(suite), name) for suite, name in json.load(file)}
        self.has_deselected = False
        self.outcomes: dict[str, tuple[str, str]] = {}
        self.report = Report("pytest")

    def place(self, node: str) -> tuple[str, str]:
        file, _, name = node.partition("::")
        return os.path.normpath(os.path.join(self.root, file)), name

    @harmless
    def keep_going(self) -> None:
        option = self.config.option
        would_stop, option.maxfail = option.maxfail, 0
        option.continue_on_collection_errors = True
        # The workers of xdist read the command line again.
        given = self.config.invocation_params
        if would_stop and getattr(option, "numprocesses", None) and "--" not in given.args:
            object.__setattr__(given, "args", (*given.args, "--maxfail=0"))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, None]:
        self.keep_going()
        outcome = yield
        if outcome.excinfo is None:
            self.report.end()

    @pytest.hookimpl(trylast=True)
    @harmless
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.only:
            # By function, since the report may spell a test's parameters otherwise.
            wanted = {(suite, _function(name)) for suite, name in self.only}
            places = (self.place(item.nodeid) for item in items)
            items[:] = [
                item
                for item, (suite, name) in zip(items, places)
                if (suite, _function(name)) in wanted or (suite, "") in wanted
            ]
            self.has_deselected = True

    @harmless
    def pytest_sessionfinish(self, session: Any) -> None:
        # Finding nothing to run must not stop a later part of the command.
        if self.has_deselected and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    @harmless
    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.report.test(self.place(report.nodeid)[0], "", "failed", _gist(report))

    @harmless
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.report.enter(*self.place(nodeid))

    @harmless
    def pytest_runtest_logreport(self, report: Any) -> None:
        suite, name = self.place(report.nodeid)
        if report.failed:
            now = ("failed", _gist(report))
        elif report.skipped or hasattr(report, "wasxfail"):
            now = ("skipped", "")
        elif report.passed:
            now = ("passed", "")
        else:
            # It is to be tried again.
            self.outcomes.pop(report.nodeid, None)
            return

        context = getattr(report, "context", None)
        if hasattr(context, "kwargs"):
            self.report.test(suite, f"{name} {_subtest(context)}", *now)
            if not report.failed:
                return
        so_far = self.outcomes.pop(report.nodeid, now)
        if so_far[0] == "passed" or (so_far[0] == "skipped" and report.failed):
            so_far = now
        if report.when in ("setup", "call"):
            self.outcomes[report.nodeid] = so_far
        else:
            self.report.test(suite, name, *so_far)

    @harmless
    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self.stopped(excinfo)

    @harmless
    def pytest_internalerror(self, excinfo: Any) -> None:
        self.stopped(excinfo)

    def stopped(self, excinfo: Any) -> None:
        self.report.test(self.root, "", "failed", f"pytest stopped early: {excinfo.exconly()}")


def _function(name: str) -> str:
    return name.partition("[")[0].partition(" ")[0]


def _subtest(context: Any) -> str:
    words = [f"[{context.msg}]"] if context.msg is not None else []
    if context.kwargs:
        words.append("({})".format(", ".join(f"{k}={v!r}" for k, v in context.kwargs.items())))
    return " ".join(words) or "(<subtest>)"


def _gist(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message)
    text = str(report.longrepr)
    return "\n".join(line[1:].strip() for line in text.splitlines() if line[:2] == "E ") or text
