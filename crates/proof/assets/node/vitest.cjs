// Takes Vitest's results from its state. A --reporter flag would replace the configured reporters.
"use strict";

const { existsSync, readdirSync } = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { Report, gist, harmless } = require("./report.cjs");

/** @param {string} main The path of `vitest.mjs`. */
function attach(main) {
  const folders = ["chunks", "vendor"].map((name) => path.join(main, "../dist", name));
  for (const folder of folders.filter(existsSync)) {
    for (const name of readdirSync(folder).filter((name) => /^cli-api\..*\.js$/.test(name))) {
      // Vitest awaits the same module, and then reads its configuration, so this comes in time.
      import(pathToFileURL(path.join(folder, name)).href)
        .then((chunk) => Object.values(chunk).filter((value) => value?.name === "Vitest").forEach(wrap))
        .catch(() => {});
    }
  }
}

/** @param {any} Vitest */
function wrap({ prototype }) {
  const { start } = prototype;
  if (typeof start !== "function") return;
  /** @param {unknown[]} all */
  prototype.start = async function (...all) {
    const report = Report.start("Vitest");
    if (!report) return start.apply(this, all);
    harmless(() => [this, ...this.projects].forEach(({ config }) => (config.bail = 0)));
    try {
      return await start.apply(this, all);
    } finally {
      harmless(() => {
        for (const file of this.state.getFiles()) write(report, file.filepath, [], file);
        for (const error of this.state.getUnhandledErrors()) {
          report.test(error?.VITEST_TEST_PATH ?? this.config.root, [], "failed", gist(error));
        }
      });
      report.end();
    }
  };
}

/**
 * @param {Report} report
 * @param {string} file
 * @param {string[]} titles
 * @param {any} task A file, a group or a test.
 */
function write(report, file, titles, task) {
  const { state, errors } = task.result ?? {};
  if (task.tasks) {
    for (const child of task.tasks) write(report, file, [...titles, child.name], child);
    if (errors?.length) report.test(file, [], "failed", gist(errors[0]));
  } else if (state === "fail") {
    report.test(file, titles, "failed", gist(errors?.[0]));
  } else {
    report.test(file, titles, state === "pass" && !task.fails ? "passed" : "skipped");
  }
}

module.exports = { attach };
