const { configs } = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/"] },
  configs.recommended,
  { files: ["**/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["crates/web/assets/*.js", "crates/crewbook/tests/cli/dashboard/*.cjs"], languageOptions: { globals: globals.browser } },
];
