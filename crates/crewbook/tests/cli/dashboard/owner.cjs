// The owner at a browser: `node owner.cjs FILE PART BINARY [PICTURES]` plays the part that FILE.cjs exports.
const assert = require("node:assert/strict");
const { execFileSync, spawn, spawnSync } = require("node:child_process");
const { once } = require("node:events");
const readline = require("node:readline");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const [file, part, binary, pictures] = process.argv.slice(2);
const DESKTOP = { width: 1180, height: 760 };
const PHONE = { width: 360, height: 760 };
const TERMINAL_TALK = /crewbook [a-z]+|git (diff|merge|log) |(^|[\s`(])--[a-z]{3,}/;

function ownerOf(context, complaints) {
  let server;
  const owner = {
    /** Starts the dashboard with these flags, and opens it. */
    async open(...flags) {
      server = spawn(binary, ["serve", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
      [owner.url] = await once(readline.createInterface(server.stdout), "line");
      owner.page = await owner.tab();
      return owner.page;
    },

    async tab() {
      const page = await context.newPage();
      page.on("pageerror", (error) => complaints.push(error.message));
      page.on("console", (message) => message.text().includes("Content Security") && complaints.push(message.text()));
      await page.goto(owner.url);
      return page;
    },

    async kill(signal = "SIGKILL") {
      if (server?.kill(signal)) await once(server, "exit");
    },

    crewbook: (...words) => spawnSync(binary, words, { encoding: "utf8" }),

    async visit(name, page = owner.page) {
      await page.locator("#sections").getByRole("link", { name }).click();
      await page.locator("#sections [aria-current]", { hasText: name }).waitFor();
      await page.waitForLoadState();
    },

    press: (name, within = owner.page) => within.getByRole("button", { name, exact: true }).click(),

    async start(request, agent = "") {
      await owner.visit("Board");
      await owner.page.getByLabel("What should the team do?").fill(request);
      await owner.page.getByLabel("Who gets it").selectOption(agent);
      await owner.press("Start");
      await owner.page.waitForURL("**/run/*");
    },

    /** Holds the page to what every page owes, at both widths and in both schemes. */
    async inspect(name, page = owner.page) {
      const words = await page.locator("main").evaluate((main) => {
        const copy = main.cloneNode(true);
        // What an agent ran or wrote is shown as it is.
        copy.querySelectorAll("pre, textarea, .verbatim").forEach((element) => element.remove());
        return copy.textContent;
      });
      assert.doesNotMatch(words, TERMINAL_TALK, `${name} speaks of a terminal: ${words.match(TERMINAL_TALK)} in ${words}`);
      await page.evaluate(axe.source);
      for (const [size, viewport] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
        await page.setViewportSize(viewport);
        const fits = await page.locator("html").evaluate((html) => html.scrollWidth <= html.clientWidth);
        for (const colorScheme of ["dark", "light"]) {
          await page.emulateMedia({ colorScheme });
          if (pictures) await page.screenshot({ path: `${pictures}/${name}-${size}-${colorScheme}.png`, fullPage: true });
          // Each width and each scheme once, since the checker is slow.
          if ((size === "phone") === (colorScheme === "dark")) assert.deepEqual(await barriers(page), [], name);
        }
        assert.ok(fits, `${name} is wider than a ${size}`);
      }
    },
  };
  return owner;
}

async function barriers(page) {
  const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"] }));
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}

async function main() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const browser = await chromium.launch({ executablePath });
  const context = await browser.newContext({ viewport: DESKTOP });
  context.setDefaultTimeout(40_000);
  const complaints = [];
  const owner = ownerOf(context, complaints);
  try {
    await require(`./${file}.cjs`)[part](owner);
    assert.deepEqual(complaints, []);
  } catch (error) {
    console.error(error, `\nThe page said:\n${await owner.page?.locator("body").innerText()}`);
    process.exitCode = 1;
  } finally {
    await browser.close();
    await owner.kill("SIGINT");
  }
}

void main();
