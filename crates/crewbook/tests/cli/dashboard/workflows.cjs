const assert = require("node:assert/strict");

exports.fromAForm = async (owner) => {
  const page = await owner.open();
  assert.equal(await page.getByLabel("Work on a branch").count(), 0);
  await owner.visit("Workflows");
  await owner.inspect("workflows");
  await page.getByRole("link", { name: "Broken" }).click();
  await page.locator(".notice.bad", { hasText: /Line 3/ }).waitFor();
  assert.equal(await page.getByRole("button", { name: "Start" }).count(), 0);

  await owner.visit("Workflows");
  await page.getByRole("link", { name: "Translate and review" }).click();
  await page.getByLabel("Glossary (optional)").waitFor();
  await owner.inspect("workflow-translate");

  await owner.visit("Workflows");
  await page.locator("#workflow-flow").click();
  await page.locator(".steps").getByText("Sum up").waitFor();
  await page.getByLabel("Source file").fill("hours.txt");
  await page.getByLabel("Audience").fill("tenants & <owners>");
  await page.getByLabel("Output file").fill("summary.md");
  await owner.press("Start");
  await page.locator("#start").getByText("hours.txt, which does not exist").waitFor();
  await owner.inspect("workflow-refused");
  await page.getByLabel("Source file").fill("minutes.txt");
  await page.getByRole("button", { name: "Start" }).dblclick();
  await page.locator(".output").getByText("The roof is sound.").waitFor();
};

exports.onABranch = async (owner) => {
  const page = await owner.open();
  await page.getByLabel("Work on a branch").check();
  await page.getByLabel("What should the team do?").fill("Make a");
  await owner.press("Start");
  await page.waitForURL("**/run/*");
  await page.locator("#sections .count", { hasText: "1" }).waitFor();
};
