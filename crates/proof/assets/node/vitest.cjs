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
        .then((chunk) => wrap(prototypeIn(Object.values(chunk))))
        .catch(() => {});
    }
  }
}

/**
 * @param {any[]} exported
 * @returns {any} The prototype of the class `Vitest`.
 */
function prototypeIn(exported) {
  /** @type {(name: string) => any} */
  const named = (name) => exported.find((value) => value?.name === name);
  let found = named("Vitest")?.prototype;
  if (found || !named("VitestPlugin")) return found;

  // Versions 1 and 2 do not export the class, but their plugin makes an instance. That is caught at
  // its constructor's first statement, before it has any effect.
  Object.defineProperty(Object.prototype, "mode", {
    configurable: true,
    set() {
      if (this.constructor.name === "Vitest") found = Object.getPrototypeOf(this);
      throw new Error("caught");
    },
  });
  try {
    named("VitestPlugin")().catch(() => {});
  } finally {
    Reflect.deleteProperty(Object.prototype, "mode");
  }
  return found;
}

/** @param {any} prototype */
function wrap(prototype) {
  const start = prototype?.start;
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
