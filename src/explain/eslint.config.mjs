import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  // The page joins these two into one module.
  { files: ["graph.js", "page.js"], languageOptions: { sourceType: "script" } },
];
