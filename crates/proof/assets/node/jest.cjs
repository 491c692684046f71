// Takes Jest's results from `runCLI`, so that its reporters stay as they are configured.
"use strict";

const { Report, gist, harmless } = require("./report.cjs");

/** @param {{ exports: any }} core The module `@jest/core`. */
function attach(core) {
  const { runCLI } = core.exports;
  if (typeof runCLI !== "function") return;
  /** @type {(options: any, ...rest: unknown[]) => Promise<unknown>} */
  const reported = async (options, ...rest) => {
    const runsNothing = ["listTests", "showConfig", "clearCache"].some((flag) => options?.[flag]);
    const report = runsNothing ? undefined : Report.start("Jest");
    if (!report) return runCLI(options, ...rest);
    const finished = await runCLI({ ...options, bail: 0 }, ...rest);
    harmless(() => finished.results.testResults.forEach((/** @type {any} */ file) => write(report, file)));
    report.end();
    return finished;
  };
  core.exports = Object.defineProperties(
    {},
    { ...Object.getOwnPropertyDescriptors(core.exports), runCLI: { value: reported, enumerable: true } },
  );
}

/**
 * @param {Report} report
 * @param {any} file
 */
function write(report, file) {
  for (const { ancestorTitles, title, status, failureMessages, failing } of file.testResults) {
    const outcome = status === "failed" ? status : status === "passed" && !failing ? status : "skipped";
    report.test(file.testFilePath, [...ancestorTitles, title], outcome, gist(failureMessages?.[0]));
  }
  if (file.testExecError) {
    report.test(file.testFilePath, [], "failed", gist(file.testExecError.message || file.failureMessage));
  }
}

module.exports = { attach };
