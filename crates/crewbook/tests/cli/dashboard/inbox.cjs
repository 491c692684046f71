const assert = require("node:assert/strict");

const cardsOf = (page) => (text) => page.locator(".item", { hasText: text });
const confirmed = (page, words) => page.locator("#confirmation", { hasText: words }).waitFor();

exports.aCardStays = async (owner) => {
  const page = await owner.open();
  await owner.visit("Inbox");
  const card = cardsOf(page);
  const [first, second] = [card("touch *a* notes.txt"), card("rm thesis.txt")];
  await first.getByRole("link", { name: "The first job" }).waitFor();
  const places = async () => [await first.boundingBox(), await second.boundingBox()];
  const before = await places();
  const aim = await first.getByRole("button", { name: "Approve" }).boundingBox();
  await second.getByLabel("Your words").fill("Not my thesis");

  // This tab hears of nothing, as in the moment before its next update.
  const behind = await owner.tab();
  await behind.route("**/pulse", (route) => route.abort());
  await owner.visit("Inbox", behind);

  const other = await owner.tab();
  await owner.visit("Inbox", other);
  await cardsOf(other)("notes.txt").getByLabel("Your words").fill("Keep the notes short");
  await cardsOf(other)("notes.txt").getByRole("button", { name: "Approve" }).dblclick();
  await confirmed(other, "The coder has your words. Approved");
  assert.equal(await other.locator(".problem").count(), 0);

  await first.getByText("This was approved in the dashboard.").waitFor();
  assert.deepEqual(await places(), before);
  await page.mouse.click(aim.x + 5, aim.y + 5);
  await owner.press("Reject", cardsOf(behind)("notes.txt"));
  await behind.locator(".problem", { hasText: "This was already approved in the dashboard." }).waitFor();

  owner.crewbook("run", "--agent", "writer", "Write it up");
  const question = page.locator(".item").nth(2);
  await question.locator("strong", { hasText: "format" }).waitFor();
  assert.deepEqual(await places(), before);
  await owner.inspect("inbox-answered");
  const { items } = JSON.parse(owner.crewbook("inbox", "--json").stdout);
  owner.crewbook("answer", items.find(({ kind }) => kind === "question").id, "Word");
  await question.getByText("This was answered from the command line.").waitFor();
  await owner.press("Reject", second);
  await second.locator(".outcome", { hasText: "Not my thesis" }).waitFor();
  await owner.visit("Board");
  await page.locator("a.card", { hasText: "The first job" }).locator(".badge.done").waitFor();
};

exports.wordsAndEdits = async (owner) => {
  const page = await owner.open();
  await owner.visit("Inbox");
  const card = cardsOf(page);
  await card("The audit has").locator(".reported", { hasText: "docs/gone.md" }).waitFor();
  await card("Change crew/crew.toml").locator(".notice.warning", { hasText: "no longer hidden" }).waitFor();
  await owner.inspect("inbox-kinds");

  const plan = card("A plan for").first();
  await plan.locator("code", { hasText: "ls *a* *b*" }).waitFor();
  await plan.getByLabel("Your words").fill("Leave out part g");
  await owner.press("Approve", plan);
  await plan.getByText("would not use your words").waitFor();
  await owner.press("Ask for changes", plan);
  const revised = page.locator(".item:not(.settled):last-child", { hasText: "A plan for" });
  await revised.waitFor();
  assert.equal(await revised.locator(".planned").count(), 1);

  const lesson = card("Remember this");
  await lesson.getByLabel("Your words").fill("Only for books");
  await owner.press("Approve", lesson);
  await lesson.getByText("would not use your words").waitFor();

  const hire = card("Hire poet");
  await hire.getByText("Edit it first").click();
  const [version, draft] = [hire.getByLabel("Your version"), await hire.getByLabel("Your version").inputValue()];
  await version.fill(draft.replace("name: poet", "name: writer"));
  await owner.press("Approve", hire);
  await hire.getByText("is taken").waitFor();
  await version.fill((await version.inputValue()).replace("name: writer", "name: bard"));
  await owner.press("Approve", hire);
  await confirmed(page, "Your version is in place.");

  const setting = card("Change crew/crew.toml");
  await owner.press("Approve", setting);
  await setting.getByText("tick the box").waitFor();
  await setting.getByLabel("I know that this lowers a safety rail").check();
  await owner.press("Approve", setting);
  await setting.getByText("This was approved").waitFor();
};
