// The owner's parts in `run.rs`.
const assert = require("node:assert/strict");
const fs = require("node:fs");

const card = (page, title) => page.locator("a.run", { hasText: title });
const sees = (page, where, text) => page.locator(where, { hasText: text }).first().waitFor();
const openRun = async (owner, title) => {
  await owner.visit("Board");
  await card(owner.page, title).click();
  await owner.page.getByRole("heading", { name: title, level: 1 }).waitFor();
};
/** By the keyboard, since a button that has just come under the pointer takes no click. */
const press = (page, name) => page.getByRole("button", { name, exact: true }).press("Enter");
const statuses = (owner) => JSON.parse(owner.crewbook("tasks", "--json").stdout).tasks.map((task) => task.status);

exports.outages = async (owner) => {
  const page = await owner.open();
  await owner.start("Write a greeting", "writer");
  await sees(page, "#delay", /The writer has waited \d+ s.*Overloaded.*The next try is at/s);
  await owner.inspect("run-delayed");
  await owner.visit("Board");
  await sees(page, "#working a.run", /has waited \d+ s.*Overloaded/s);
  await owner.inspect("board-delayed");

  await openRun(owner, "Write a greeting");
  await press(page, "Try now");
  await page.locator("#timeline li", { hasText: "delayed" }).nth(1).waitFor();
  await page.locator("#delay form:not([aria-busy])").waitFor();
  await press(page, "Try now");
  await sees(page, "#live", "Let me think");
  await sees(page, "#at-work", /has been at its reply for \d+ s/);
  await press(page, "Pause");
  await sees(page, "#paused", "You paused it.");
  assert.deepEqual(statuses(owner), ["paused"]);

  await page.getByText("Use another model, or set a limit").press("Enter");
  await owner.inspect("run-paused");
  await page.locator("select[name=model]").selectOption({ index: 1 });
  await page.getByLabel("Limit on").selectOption("turns");
  await page.getByLabel("New limit").fill("77");
  await press(page, "Go on with these");
  await sees(page, "#reply", "Written at last.");
};

exports.watching = async (owner) => {
  let page = await owner.open("--auto");
  await owner.start("Put up a notice");
  await sees(page, "#live .said", "I will draft it first.");
  await sees(page, "#live .plus", "+Closed on Monday.");
  await sees(page, "#live .step", "cat notice.md");
  await sees(page, "#live .said", "Now the hours");
  await page.getByLabel("Tell the team something").fill("Mention the holiday");
  await page.getByLabel("Who hears it").selectOption({ index: 1 });
  await press(page, "Tell");
  await sees(page, "#timeline", "Mention the holiday");
  await owner.inspect("run-live");

  await owner.kill();
  page = await owner.open();
  await sees(page, "#stopped a.run", /Crewbook was stopped.*paused/s);
  await openRun(owner, "Put up a notice");
  await sees(page, "#standing .badge", "paused");
  await sees(page, "#paused", "Crewbook was stopped");
  assert.deepEqual(statuses(owner), ["waiting", "paused"]);
  await press(page, "Resume");
  await sees(page, "#reply", "The notice is drafted.");
};

exports.elsewhere = async (owner) => {
  const page = await owner.open();
  await openRun(owner, "Write from elsewhere");
  await sees(page, "#activity", "changed a.md");
  await press(page, "Pause");
  await sees(page, "#paused", "You paused it.");

  const cancel = page.getByRole("button", { name: "Cancel" });
  const before = await cancel.boundingBox();
  await cancel.press("Enter");
  const after = await page.getByRole("button", { name: "Undo its changes" }).boundingBox();
  assert.ok(Math.abs(after.y - before.y) > 200, "Undo is where Cancel was");
  assert.notEqual(await page.evaluate(() => document.activeElement.tagName), "BUTTON");
};

exports.falseClaim = async (owner) => {
  const page = await owner.open();
  const said = await card(page, "Report on the roof").innerText();
  assert.match(said, /This is not done.*report\.md/);
  assert.doesNotMatch(said, /All done/);
  await openRun(owner, "Report on the roof");
  assert.match(await page.locator("main").innerText(), /^(?:(?!All done).)*This is not done.*report\.md.*own words.*All done/s);
  await owner.inspect("run-blocked");
};

exports.undoing = async (owner) => {
  const page = await owner.open();
  await owner.start("Write two pages", "writer");
  await page.getByLabel("What next?").fill("Reword them");
  await press(page, "Follow up");
  await sees(page, "h1", "Reword them");
  await sees(page, "#reply", "Written.");

  await openRun(owner, "Write two pages");
  await press(page, "Undo its changes");
  await sees(page, "#undone", "Nothing was undone");
  await page.reload();
  await sees(page, "#undone", /not restored a\.md: someone else has changed it.*later run Reword them/s);
  await page.locator("#undone").getByRole("link", { name: "Reword them" }).click();
  await sees(page, "h1", "Reword them");
  await press(page, "Undo its changes");
  await sees(page, "#undone", "Its changes are undone.");
  await owner.visit("Board");
  await card(page, "Write two pages").getByText("Nothing was undone").waitFor();
  await card(page, "Reword them").getByText("Its changes are undone.").waitFor();

  fs.writeFileSync("a.md", "mine\n");
  await openRun(owner, "Write two pages");
  await press(page, "Try to undo again");
  await sees(page, "#undone", /Partly undone: 1 of 2 files.*not restored a\.md.*removed b\.md/s);
  assert.ok(!fs.existsSync("b.md"));
  await owner.inspect("run-undone");
  await owner.visit("Board");
  await card(page, "Write two pages").getByText("Partly undone").waitFor();

  await openRun(owner, "Write two pages");
  await page.getByText("Undo the rest anyway").press("Enter");
  await press(page, "Replace the later changes");
  await sees(page, "#undone", "Its changes are undone.");
  assert.equal(fs.readFileSync("a.md", "utf8"), "old\n");
  await press(page, "Put them back");
  await page.getByRole("button", { name: "Undo its changes" }).waitFor();
};

exports.receipt = async (owner) => {
  const page = await owner.open();
  await openRun(owner, "test_century fails");
  await sees(page, "#receipt", /proved.*unit.*passed.*1 fixed/s);
  assert.match(await page.getByRole("link", { name: "Review the branch" }).getAttribute("href"), /^review\/\w+$/);
  await page.locator("#waiting li a").first().waitFor();
  await owner.inspect("run-receipt");
};
