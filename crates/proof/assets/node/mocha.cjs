// Listens to the events of Mocha's runner, as a second reporter would.
"use strict";

const { Report, gist, harmless } = require("./report.cjs");

/** @param {any} exported What `mocha/lib/runner.js` exports. */
function attach(exported) {
  const { prototype } = exported.Runner ?? exported;
  const { emit } = prototype;
  if (typeof emit !== "function") return;
  /** @type {WeakMap<object, Report>} */
  const reports = new WeakMap();

  /** @type {(this: any, event: string, ...rest: any[]) => boolean} */
  prototype.emit = function (event, ...rest) {
    harmless(() => {
      if (event === "start") {
        const report = Report.start("Mocha");
        if (!report) return;
        reports.set(this, report);
        keepGoing(this.suite);
      }
      const report = reports.get(this);
      if (report) hear(report, event, rest[0], rest[1]);
    });
    return emit.call(this, event, ...rest);
  };

  // Mocha loads every file first, and gives up at one that throws.
  let hasStarted = false;
  const { run } = prototype;
  /** @param {unknown[]} all */
  prototype.run = function (...all) {
    hasStarted = true;
    return run.apply(this, all);
  };
  if (/\/_?mocha(\.js)?$/.test(process.argv[1] ?? "")) {
    process.once("exit", (code) => {
      if (code !== 0 && !hasStarted) Report.start("Mocha");
    });
  }
}

/** @param {any} suite */
function keepGoing(suite) {
  suite.bail(false);
  suite.suites.forEach(keepGoing);
}

/**
 * @param {Report} report
 * @param {string} event
 * @param {any} test
 * @param {unknown} error
 */
function hear(report, event, test, error) {
  if (event === "end") return report.end();
  if (!["test", "pass", "pending", "fail"].includes(event)) return;
  const file = test.file ?? test.parent?.file ?? process.cwd();
  const titles = test.titlePath();
  if (event === "test") report.enter(file, titles);
  else if (event === "pass") report.test(file, titles, "passed");
  else if (event === "pending") report.test(file, titles, "skipped");
  else if (test.type === "test") report.test(file, titles, "failed", gist(error));
  else report.test(file, [], "failed", `${titles.join(" > ")}: ${gist(error)}`);
}

module.exports = { attach };
