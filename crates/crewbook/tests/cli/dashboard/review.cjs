const assert = require("node:assert/strict");

async function comment(owner, page, line, words) {
  await page.getByRole("link", { name: `Comment on ${line}`, exact: true }).click();
  await page.getByLabel(`Your comment on ${line}`).fill(words);
  await owner.press("Add comment", page);
  await page.locator(".comment p", { hasText: words }).waitFor();
}

exports.commentAndMerge = async (owner) => {
  const page = await owner.open();
  await owner.visit("Inbox");
  await owner.inspect("inbox-branch");
  const inbox = await owner.tab();
  await owner.visit("Inbox", inbox);
  await page.getByRole("link", { name: "Review its changes" }).click();
  await page.getByText("merges into trunk").waitFor();
  await page.locator("section", { hasText: "Receipt" }).getByText("greets").waitFor();
  await page.locator(".line.plus", { hasText: "<b>Yo</b>" }).waitFor();

  await comment(owner, page, "removed line 2", "A slip");
  await owner.press("Remove");
  await page.locator(".comment").waitFor({ state: "detached" });
  await comment(owner, page, "line 2", "Be more polite");
  await page.getByRole("link", { name: "Comment on line 1" }).click();
  await page.locator("#new-comment").waitFor();
  await owner.inspect("review");
  await owner.press("Merge");
  await page.getByText("have not been acted on").waitFor();
  await owner.press("Send back");

  await page.locator(".line.plus", { hasText: "Good day" }).waitFor();
  await page.locator("section", { hasText: "You had asked" }).getByText("Be more polite").waitFor();
  assert.equal(await page.locator(".comment").count(), 0);
  await inbox.locator(".item").first().getByText("This was withdrawn").waitFor();
  await inbox.locator(".item").nth(1).getByRole("button", { name: "Merge" }).waitFor();
  await page.mouse.move(0, 0);
  await page.getByRole("button", { name: "Merge" }).dblclick();
  await page.locator("#confirmation", { hasText: "into trunk" }).waitFor();
  await page.getByText("This was approved in the dashboard.").waitFor();
};

exports.withoutScript = async (owner) => {
  const live = await owner.open();
  const plain = { javaScriptEnabled: false, viewport: { width: 360, height: 760 } };
  const page = await (await live.context().browser().newContext(plain)).newPage();
  await page.goto(owner.url);
  await owner.visit("Inbox", page);
  await page.getByRole("link", { name: "Review its changes" }).click();
  await page.locator("#more").waitFor();
  const address = page.url();
  assert.equal(await page.locator(".line").count(), 1500);
  await page.locator("#more a").click();
  await page.locator(".patch", { hasText: "moved.txt" }).getByText("was notes.txt").waitFor();
  await page.locator(".patch", { hasText: "z.bin" }).getByText("It is not text").waitFor();
  await comment(owner, page, "line 1800", "Skip this one");
  await owner.press("Send back", page);

  await live.goto(address);
  await live.getByRole("link", { name: "the inbox" }).click();
  await live.getByText("This was sent back for repair.").waitFor();
  await owner.press("Reject", live.locator(".item", { hasText: "blocker" }));
  await live.getByText("This was rejected").waitFor();
  await live.goto(address);
  await live.getByText("ended without a new version").waitFor();
  await page.reload();
  await owner.press("Reject", page);
  await page.getByText("This was rejected in the dashboard.").waitFor();
};
