// Loaded into every Node process of a check. It finds out which runner it is in, if any.
"use strict";

const { realpathSync } = require("node:fs");

function attach() {
  const { FOLDER, harmless } = require("./report.cjs");
  const wanted = process.env.CREWBOOK_REPORT;
  if (!wanted || realpathSync(wanted) !== FOLDER) return;
  if (!require("node:worker_threads").isMainThread) return;
  if (process.env.NODE_TEST_CONTEXT) return require("./node-test.cjs").attach();

  const main = harmless(() => realpathSync(process.argv[1])) ?? "";
  if (/\/vitest\/vitest\.mjs$/.test(main)) return require("./vitest.cjs").attach(main);
  if (/\/(npm-cli|pnpm|yarn)(\.[cm]?js)?$/.test(main)) return keepInScripts(wanted);

  const modules = /** @type {any} */ (require("node:module")).prototype;
  const { load } = modules;
  /** @param {string} file */
  modules.load = function (file) {
    const loaded = load.call(this, file);
    if (/\/@jest\/core\/build\/(index|jest)\.js$/.test(file)) {
      harmless(() => require("./jest.cjs").attach(this));
    } else if (/\/mocha\/lib\/runner\.c?js$/.test(file)) {
      harmless(() => require("./mocha.cjs").attach(this.exports));
    }
    return loaded;
  };
}

/**
 * A package's script often sets NODE_OPTIONS afresh, which would drop this hook.
 * @param {string} folder
 */
function keepInScripts(folder) {
  if (/['"\\]/.test(folder)) return;
  const children = /** @type {any} */ (require("node:child_process").ChildProcess.prototype);
  const { spawn } = children;
  /** @param {{ args?: string[] }} options */
  children.spawn = function (options) {
    const { args } = options;
    if (args?.[1] === "-c" && typeof args[2] === "string") {
      // Only ahead of any quotation, where the shell's reading is certain.
      const setting = /^((?:[^'"`\\]*?[\s;&(])?NODE_OPTIONS=)/;
      args[2] = args[2].replace(setting, (start) => `${start}'--require "${folder}/node/hook.cjs" '`);
    }
    return spawn.call(this, options);
  };
}

try {
  attach();
} catch {
  // A runner of an unknown make runs as before.
}
