const { configs } = require("@eslint/js");
const globals = require("globals");

module.exports = [{ ignores: ["target/"] }, configs.recommended, { languageOptions: { globals: globals.node } }];
