const assert = require("node:assert/strict");
const fs = require("node:fs");

exports.tour = async (owner) => {
  const { visit, start } = owner;
  const page = await owner.open();
  const item = (text) => page.locator(".item:not(.settled)", { hasText: text });
  const press = (text, name) => item(text).getByRole("button", { name, exact: true }).click();

  assert.ok(!page.url().includes("token"));
  await start("Summarise the minutes for the board", "");
  await page.getByText("Something waits for you").click();
  await item("Who will read it?").waitFor();
  await owner.inspect("tour-inbox");
  await item("Who will read it?").getByLabel("Your words").fill("The trustees");
  await page.keyboard.press("Enter");
  await item("Who will read it?").waitFor({ state: "detached" });
  await start("Compare the three roofing quotes", "researcher");
  await visit("Board");
  await page.getByText("The summary is in summary.md.").waitFor();
  await page.locator("progress[value='60']").waitFor();
  await owner.inspect("tour-board");
  await page.getByText("The summary is in summary.md.").click();
  await page.locator(".refused", { hasText: "CLAUDE.md is governed" }).waitFor();
  await page.locator(".diff .plus", { hasText: "The roof is repaired." }).waitFor();
  await page.locator("summary", { hasText: "writer" }).press("Enter");
  await page.locator(".document p", { hasText: "The roof is repaired." }).waitFor();
  await owner.inspect("tour-run");
  await page.getByRole("button", { name: "Undo its changes" }).click();
  await page.locator("#undone").getByText("Its changes are undone.").waitFor();
  assert.ok(!fs.existsSync("summary.md"));
  await page.getByRole("button", { name: "Put them back" }).click();
  await page.getByRole("button", { name: "Undo its changes" }).waitFor();
  await page.getByLabel("What next?").fill("Thank you");
  await page.getByRole("button", { name: "Follow up" }).click();
  await page.locator(".reply", { hasText: "You are welcome." }).waitFor();

  await visit("Inbox");
  // Edits to one item outlast the answer to another.
  await item("Change AGENTS.md").getByText("Edit it first").click();
  await item("Change AGENTS.md").getByLabel("Your version").fill("# Mine\n");
  await item("research-brief").getByLabel("Approve item 2").uncheck();
  await press("Change CLAUDE.md", "Reject");
  await item("Change CLAUDE.md").waitFor({ state: "detached" });
  await page.waitForLoadState();
  await press("Change AGENTS.md", "Approve");
  await item("Change AGENTS.md").waitFor({ state: "detached" });
  await page.waitForLoadState();
  await press("research-brief", "Approve");
  // The workflow's next question names the same run, so the answered card is the sign.
  await page.locator(".item.settled", { hasText: "research-brief" }).waitFor();
  fs.writeFileSync("CLAUDE.local.md", "By hand.");
  await page.reload();
  await item("Change CLAUDE.local.md").getByText("Its file has changed since").waitFor();

  // Another process's work arrives by itself, and what is being typed stays.
  await visit("Board");
  await page.getByLabel("What should the team do?").fill("Half a thought");
  owner.crewbook("run", "--agent", "coder", "Say something hostile");
  const hostile = page.getByText("<script>document.title");
  await hostile.waitFor();
  assert.equal(await page.getByLabel("What should the team do?").inputValue(), "Half a thought");
  await hostile.click();
  await page.getByRole("heading", { name: "Say something hostile" }).waitFor();
  assert.equal(await page.locator("main script, main img").count(), 0);
  assert.ok(!(await page.title()).includes("owned") && !(await page.content()).includes("\u001b"));

  owner.crewbook("run", "--limit", "turns=0", "--agent", "coder", "Say something hostile again");
  await visit("Board");
  await page.getByText("Say something hostile again").click();
  await page.getByRole("button", { name: "Go on with turns=1" }).click();
  await page.locator(".reply", { hasText: "<script>" }).waitFor();

  await visit("Memory");
  await page.getByRole("searchbox").fill("fines");
  await page.keyboard.press("Enter");
  await page.locator("mark").first().waitFor();
  await owner.inspect("tour-search");
  await visit("Audit");
  await page.getByRole("button", { name: "Run the audit" }).click();
  await page.getByText("refusals of writer").waitFor();
};
