// Writes one run of a runner into the report, a line of JSON for each event.
"use strict";

// Bound now, because tests replace these.
const { closeSync, constants, openSync, writeSync } = require("node:fs");
const path = require("node:path");
const { stringify } = JSON;

const FOLDER = path.dirname(__dirname);
const MAX_MESSAGE = 4000;

/** @typedef {"passed" | "failed" | "skipped"} Outcome */

/** A run that never ends counts as a failure. */
class Report {
  /**
   * Gives nothing in whatever a test starts.
   * @param {string} runner
   * @param {string} suite What to blame if the process dies.
   * @returns {Report | undefined}
   */
  static start(runner, suite = process.cwd()) {
    return process.env.CREWBOOK_REPORT ? harmless(() => new Report(runner, suite)) : undefined;
  }

  /**
   * @param {string} runner
   * @param {string} suite
   */
  constructor(runner, suite) {
    this.file = openSync(path.join(FOLDER, "events"), constants.O_WRONLY | constants.O_APPEND);
    this.run = `${process.pid}-${process.hrtime.bigint()}`;
    const { CREWBOOK_REPORT, NODE_OPTIONS = "" } = process.env;
    this.hidden = { CREWBOOK_REPORT, NODE_OPTIONS };
    delete process.env.CREWBOOK_REPORT;
    const others = NODE_OPTIONS.replaceAll(`--require "${CREWBOOK_REPORT}/node/hook.cjs"`, "").trim();
    if (others) process.env.NODE_OPTIONS = others;
    else delete process.env.NODE_OPTIONS;
    this.write({ event: "start", runner, suite });
  }

  /**
   * Says where to lay the blame if the process dies.
   * @param {string} suite
   * @param {string[]} titles
   */
  enter(suite, titles) {
    this.write({ event: "enter", suite, name: titles.join(" > ") });
  }

  /**
   * @param {string} suite
   * @param {string[]} titles Outermost first. None for the suite itself.
   * @param {Outcome} outcome
   * @param {string} message
   */
  test(suite, titles, outcome, message = "") {
    const name = titles.map((title) => title || "(no name)").join(" > ");
    this.write({ event: "test", suite, name, outcome, message: message.slice(0, MAX_MESSAGE) });
  }

  end() {
    this.write({ event: "end" });
    Object.assign(process.env, this.hidden);
    harmless(() => closeSync(this.file));
    this.file = -1;
  }

  /** @param {Record<string, string>} event */
  write(event) {
    // Half of a surrogate pair is not JSON that others can read.
    /** @type {(key: string, value: unknown) => unknown} */
    const whole = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);
    harmless(() => writeSync(this.file, `${stringify({ run: this.run, ...event }, whole)}\n`));
  }
}

/**
 * A fault in reporting must not become the runner's.
 * @template T
 * @param {() => T} action
 * @returns {T | undefined}
 */
function harmless(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/**
 * An error's message without its stack, and the values compared where it does not show them.
 * @param {any} error
 * @returns {string}
 */
function gist(error) {
  const text = String(error?.message ?? error ?? "").split(/\n\s+at /)[0].trim();
  if (error?.expected === undefined && error?.actual === undefined) return text;
  /** @type {(value: unknown) => string} */
  const show = (value) =>
    typeof value === "string" ? value : require("node:util").inspect(value, { breakLength: Infinity });
  const [expected, actual] = [show(error.expected), show(error.actual)];
  if (text.includes(expected) && text.includes(actual)) return text;
  /** @type {(value: string) => string} */
  const line = (value) => value.replace(/\s*\n\s*/g, " ").slice(0, 300);
  return `${text.split("\n", 6).join("\n")}\nexpected: ${line(expected)}\nactual: ${line(actual)}`;
}

module.exports = { FOLDER, Report, gist, harmless };
