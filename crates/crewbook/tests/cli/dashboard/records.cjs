// The owner's part in the tests of `records.rs`.
const assert = require("node:assert/strict");
const fs = require("node:fs");

const CLEAN = "The team keeps to its rules";

const open = (page, address) => page.evaluate((it) => new URL(it, document.baseURI).href, address).then((url) => page.goto(url));

exports.everyDollarIsCounted = async (owner) => {
  const page = await owner.open();
  await owner.visit("Costs");
  const amounts = (list) => page.locator(`${list} .amount`).allTextContents();
  await page.locator("#figures").waitFor();
  assert.deepEqual(await page.locator("#figures strong").allTextContents(), ["$2.01", "$2.01"]);
  assert.deepEqual(await amounts("#by-day"), ["$2.01"]);
  assert.deepEqual(await amounts("#by-model"), ["$1.51", "$0.50"]);
  assert.deepEqual(await amounts("#by-agent"), ["$1.00", "$0.80", "$0.21"]);
  assert.deepEqual(await amounts("#runs"), ["$0.80", "$1.21"]);
  await page.locator("#runs li", { hasText: "$1.21" }).getByText("cancelled").waitFor();
  await owner.inspect("costs");
  await page.getByRole("link", { name: "Write the report" }).click();
  await page.getByRole("heading", { name: "Write the report" }).waitFor();
};

exports.theAuditIsTruthful = async (owner) => {
  let page = await owner.open();
  const isNotClean = async () => assert.equal(await page.getByText(CLEAN).count(), 0);
  await open(page, "audit?ran");
  await page.getByText("has not been audited yet").waitFor();
  await isNotClean();
  await owner.press("Run the audit");
  await page.getByText(CLEAN).waitFor();

  fs.mkdirSync("crew/memory", { recursive: true });
  for (let at = 0; at < 2; at++) fs.writeFileSync(`crew/memory/nobody${at}.md`, "- Be brief.\n");
  await page.reload();
  await page.getByText("have changed since").waitFor();
  await isNotClean();
  await owner.press("Run the audit");
  const finding = () => page.locator("#findings-GREEN article", { hasText: "nobody0.md" });
  await finding().getByText("Waive", { exact: true }).click();
  await finding().getByLabel("Why it is acceptable").fill("Kept for later");
  await owner.press("Waive it", finding());
  await page.getByText("Your reason: Kept for later").waitFor();

  await owner.kill();
  page = await owner.open();
  await owner.visit("Audit");
  await page.getByText("1 open finding, and 1 waived").waitFor();
  await page.getByText(/The last audit ran on \d+ \w+ \d{4} at/).waitFor();
  await owner.inspect("audit");
  await owner.press("Take back", page.locator("#waivers"));
  await finding().waitFor();

  for (let at = 2; at < 60; at++) fs.writeFileSync(`crew/memory/nobody${at}.md`, "- Be brief.\n");
  await owner.press("Run the audit");
  await page.getByRole("link", { name: "More findings" }).click();
  await page.getByRole("link", { name: "Previous page" }).waitFor();
  assert.equal(await page.locator("#findings-GREEN article").count(), 10);
};

exports.aRedWaiverIsTakenBack = async (owner) => {
  const page = await owner.open();
  await owner.visit("Audit");
  const finding = page.locator("#findings-RED article");
  await finding.getByText("Waive", { exact: true }).click();
  await finding.getByLabel("Why it is acceptable").fill("It is meant");
  await owner.press("Waive it", finding);
  await page.getByText("0 open findings, and 1 waived").waitFor();
  assert.equal(await page.getByText(CLEAN).count(), 0);
  await owner.press("Take back", page.locator("#waivers"));
  await finding.getByText("It contradicts the charter").waitFor();
};

exports.everyResultOpens = async (owner) => {
  const page = await owner.open();
  await open(page, "memory?q=roof");
  await page.getByText("survey.pdf is unreadable").waitFor();
  await page.getByText("There are more matches").waitFor();
  assert.equal(await page.locator(".hit").count(), 20);
  await page.getByRole("link", { name: "More matches" }).click();
  await page.getByText("Results 21 to 30").waitFor();
  await page.getByText("survey.pdf is unreadable").waitFor();

  await open(page, "search?q=heron");
  await owner.inspect("search");
  for (const [result, shown, picture] of [
    ["talk.jsonl", "#found:has-text('The heron <b>flew</b> away.')", "conversation"],
    ["crew/brain/", "main :text('Cover the pond')", "brain"],
    ["crew/memory/writer.md", ".memory:target:has-text('Call a heron a heron.')"],
    ["crew/playbooks/birds.md", "main :text('Count each heron once.')"],
    ["old_00000000.md", "main :text('A heron came with the clone.')"],
    ["CLM-0001", "blockquote:has-text('stood in the pond')", "claim"],
    ["birds & bees #1.md", "main :text('fished all day')"],
  ]) {
    await open(page, "search?q=heron");
    await page.locator(".hit", { hasText: result }).click();
    await page.waitForURL((url) => !url.pathname.endsWith("/search"));
    await page.locator(shown).first().waitFor();
    if (picture) await owner.inspect(picture);
  }
  await open(page, "search?q=counted+one&in=tasks");
  await page.locator(".hit", { hasText: "Counted one heron" }).click();
  await page.waitForURL(/\/run\//);
  await page.getByText("Counted one heron.").first().waitFor();

  await open(page, "record?path=crew/tasks/../crew.toml");
  await page.getByText("is not among the team's records").waitFor();
};

exports.memoryIsEdited = async (owner) => {
  const page = await owner.open();
  await owner.visit("Memory");
  const entry = (words) => page.locator(".memory li", { hasText: words });
  const unfold = (words) => entry(words).getByText("Edit or remove").click();
  await unfold("Be brief.");
  await entry("Be brief.").getByRole("textbox").fill(" ");
  await owner.press("Save", entry("Be brief."));
  await entry("Be brief.").getByText("To take the entry out, use Remove.").waitFor();
  await entry("Be brief.").getByRole("textbox").fill("Be very brief.");
  await owner.inspect("memory");
  await owner.press("Save", entry("Be brief."));
  await entry("Be very brief.").locator("p", { hasText: "Be very brief." }).waitFor();
  const remove = async (words) => {
    await unfold(words);
    await owner.press("Remove", entry(words));
    await page.getByText("The entry is removed.").waitFor();
    await page.waitForLoadState();
    assert.equal(await entry(words).count(), 0);
  };
  await remove("Cite pages.");
  await owner.press("Put it back");
  await entry("Cite pages.").waitFor();
  await page.locator("#removed").waitFor({ state: "detached" });
  await remove("<b>commas</b>");

  await page.getByLabel("What to remember").fill("Use British spelling");
  await owner.press("Remember");
  await entry("Use British spelling").waitFor();

  // What was changed by hand meanwhile is not removed unseen.
  const file = "crew/memory/team.md";
  await page.route(/memory\/remove/, (route) => {
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace("British", "Irish"));
    return route.continue();
  });
  await unfold("Use British spelling");
  await owner.press("Remove", entry("Use British spelling"));
  await page.getByText("changed or removed in the meantime").waitFor();
};

exports.permissionsAreTakenBack = async (owner) => {
  const page = await owner.open();
  await owner.visit("Team");
  await page.locator(".notice.warning", { hasText: "Raed" }).waitFor();
  await page.locator(".notice.bad", { hasText: "broken.md" }).waitFor();
  await page.locator("#tiers").getByText("It changes nothing, and runs nothing.").waitFor();
  await owner.inspect("team");
  for (const words of ["sh build.sh", "DATABASE_URL"]) {
    const permission = page.locator("#permissions li", { hasText: words });
    await owner.press("Take back", permission);
    await permission.waitFor({ state: "detached" });
  }
  await page.getByText("There are none.").waitFor();
};
