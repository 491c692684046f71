// Listens in the process that `node --test` starts for each file. A --test-reporter in NODE_OPTIONS
// would stop Node from starting whenever the command names one of its own.
"use strict";

const path = require("node:path");
const { Readable } = require("node:stream");
const { Report, gist, harmless } = require("./report.cjs");

function attach() {
  const file = process.argv[1];
  const report = Report.start("node --test", file);
  if (!report) return;
  /** @type {string[]} */
  const titles = [];
  /** @type {unknown} */
  let stream;
  let [hasFailed, hasFinished, crash] = [false, false, ""];

  /** @type {(event: string, data: any) => void} */
  const hear = (event, { nesting, name, details, skip, todo }) => {
    if (event === "test:plan" && nesting === 0) hasFinished = true;
    if (!["test:start", "test:pass", "test:fail"].includes(event)) return;
    titles.splice(nesting, Infinity, name);
    if (event === "test:start") return;
    const error = details?.error;
    const isSkipped = [skip, todo].some((mark) => mark !== undefined && mark !== false);
    const outcome = isSkipped ? "skipped" : event === "test:pass" ? "passed" : "failed";
    const message = gist(error?.cause ?? error);
    hasFailed ||= outcome === "failed";
    if (details?.type !== "suite") report.test(file, titles, outcome, message);
    else if (outcome === "failed" && error?.failureType !== "subtestsFailed") {
      report.test(file, [], "failed", `${titles.join(" > ")}: ${message}`);
    }
  };

  // The stream of test events cannot be reached by any name.
  /** @type {(this: any, event: any, ...rest: any[]) => boolean} */
  Readable.prototype.emit = function (event, ...rest) {
    if (typeof event === "string" && event.startsWith("test:")) {
      stream ??= this;
      if (stream === this) harmless(() => hear(event, rest[0]));
    }
    return Object.getPrototypeOf(Readable.prototype).emit.call(this, event, ...rest);
  };

  process.on("uncaughtExceptionMonitor", (error) => harmless(() => (crash ||= gist(error))));
  process.once("exit", (code) => {
    if (code !== 0 && !hasFailed) {
      report.test(file, [], "failed", crash || `It exited with code ${code}.`);
    } else if (!stream) {
      // To Node, a file that declares no test is one itself.
      report.test(file, [path.basename(file)], "passed");
    } else if (!hasFinished) {
      return;
    }
    report.end();
  });
}

module.exports = { attach };
