const assert = require("node:assert/strict");

async function works(owner) {
  await owner.start("Say hello", "writer");
  await owner.page.locator(".badge.done").first().waitFor();
}

async function says(owner, words) {
  await owner.visit("Model");
  await owner.page.locator("#current").getByText(words).waitFor();
}

exports.theChoiceHolds = async (owner) => {
  let page = await owner.open();
  await says(owner, "this computer's environment");
  await page.getByLabel("Any model, by its name").fill("ollama:scripted");
  await owner.press("Use this one");
  await page.getByText("Saved. New runs use ollama:scripted.").waitFor();
  await owner.inspect("model");
  await works(owner);

  await owner.kill("SIGINT");
  await owner.open();
  await says(owner, "saved in this project's settings");
  await works(owner);

  await owner.kill("SIGINT");
  page = await owner.open("--model", "openai:chat");
  await page.getByText("It runs on openai:chat.").waitFor();
  await says(owner, "That wins over ollama:scripted");
  await page.getByLabel("Found on this computer").selectOption("ollama:scripted");
  await owner.press("Save");
  await page.getByText("Saved. New runs use ollama:scripted.").waitFor();
  await works(owner);
};

exports.withNoKey = async (owner) => {
  const page = await owner.open();
  await page.locator("#no-key").getByText("built-in model").waitFor();
  await says(owner, "No model is chosen yet");
  const typed = page.getByLabel("Any model, by its name");
  for (const [spec, why] of [["gpt", "does not name a model"], ["anthropic:claude-opus-5-6", "needs a key"]]) {
    await typed.fill(spec);
    await owner.press("Use this one");
    await page.locator("#typed").getByText(why).waitFor();
    assert.equal(await typed.inputValue(), spec);
  }
  await owner.inspect("model-no-key");
};
