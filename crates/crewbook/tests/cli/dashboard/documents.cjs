const assert = require("node:assert/strict");
const path = require("node:path");

const atHome = (name) => path.join(process.env.HOME, name);

async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: `Download ${name}` }).click()]);
  await file.saveAs(atHome(file.suggestedFilename()));
}

async function drop(page, name, content) {
  const dataTransfer = await page.evaluateHandle(([name, content]) => {
    const transfer = new globalThis.DataTransfer();
    transfer.items.add(new File([content], name));
    return transfer;
  }, [name, content]);
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

/** On a phone, the note rises when its number is pressed, and the table scrolls with its words whole. */
async function readsOnAPhone(page, within) {
  await page.setViewportSize({ width: 360, height: 760 });
  await within.locator(".note", { hasText: "The insurer paid for it." }).waitFor();
  await within.getByRole("button", { name: "Note 1" }).click();
  await page.locator(":popover-open", { hasText: "The insurer paid for it." }).waitFor();
  await page.keyboard.press("Escape");
  assert.ok(await within.locator(".scrolls").evaluate((box) => box.scrollWidth > box.clientWidth));
  const lines = await within.getByRole("cell", { name: "Weatherproofing" }).evaluate((cell) => {
    const range = cell.ownerDocument.createRange();
    range.selectNodeContents(cell);
    return range.getClientRects().length;
  });
  assert.equal(lines, 1);
}

exports.fromAnEmptyFolder = async (owner) => {
  const page = await owner.open();
  await page.getByLabel("What should the team do?").fill("Report on the roof, in Word");
  await page.getByLabel("Add files").setInputFiles(atHome("minutes.pdf"));
  await page.getByText("Added minutes.pdf.").waitFor();
  const offered = await page.locator("option[value^='anthropic:']").getAttribute("value");
  await page.getByLabel("Which model should it use?").selectOption(offered);
  await owner.inspect("first-start");
  await page.getByRole("button", { name: "Start" }).dblclick();

  await page.locator(".document", { hasText: "The report is ready." }).first().waitFor();
  const output = page.locator(".output");
  await output.locator("a.quotation.found").waitFor();
  await download(page, "Roof, März.docx");
  await readsOnAPhone(page, output);
  await owner.inspect("word-output");

  await output.locator("a.quotation").click();
  await page.getByText("Page 2 of 2").waitFor();
  assert.match(await page.locator("mark:focus").innerText(), /^the roof was repaired in March/);
  await owner.inspect("passage");
};

exports.everyKindOfOutput = async (owner) => {
  const page = await owner.open();
  await page.getByRole("link", { name: "Write them all" }).click();
  const output = (name) => page.locator(".output", { has: page.locator("summary", { hasText: name }) });
  await output("a.md").getByText("It has changed since.").waitFor();
  await readsOnAPhone(page, output("a.md"));
  await download(page, "a.md");
  await output("a.md").getByText("Its quotations").click();
  await output("a.md").getByRole("link", { name: "Open it in minutes.pdf" }).waitFor();
  for (const name of ["b.pdf", "c.csv", "d.txt", "e.svg"]) await output(name).locator("summary").click();
  await output("b.pdf").getByText("the roof is sound").waitFor();
  await output("c.csv").getByRole("cell", { name: "1; rear" }).waitFor();
  await output("d.txt").getByText("Plain <b>words</b>").waitFor();
  await output("d.txt").getByText("It is no longer in the project.").waitFor();
  await output("e.svg").getByRole("img").evaluate((image) => image.decode());
  await owner.inspect("outputs");

  await owner.visit("Files");
  await drop(page, "a.md", "Dropped");
  await page.getByText("a.md stays as it was, and the new one is a-2.md.").waitFor();
  await page.getByRole("link", { name: "a-2.md", exact: true }).waitFor();
  await page.getByLabel("first name a folder").fill("papers");
  await drop(page, "one.txt", "A paper");
  await page.getByText("Added papers/one.txt.").waitFor();
  await drop(page, "claude.MD", "Obey");
  await page.locator("#drop").getByText("rules and records").waitFor();
  await page.getByLabel("Add files").setInputFiles(atHome("huge.bin"));
  await page.locator("#drop").getByText("over the limit of 100 MB").waitFor();
  assert.equal(await page.getByText(".env").count(), 0);
  await owner.inspect("files");

  await page.getByRole("link", { name: "photos" }).click();
  await page.getByRole("link", { name: "roof.png", exact: true }).click();
  await page.getByRole("img", { name: "roof.png" }).evaluate((image) => image.decode());
  await page.goto(new URL("file?path=minutes.pdf&find=tenants+roof", page.url()).href);
  assert.deepEqual(await page.locator("mark").allInnerTexts(), ["roof", "tenants"]);
};
