import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Build elements with `h`, so that a repo's text stays text.",
}));

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { "prefer-const": "error", eqeqeq: ["error", "smart"] } },
  { files: ["app/**/*.js"], rules: { "no-restricted-properties": ["error", ...markup] } },
  { files: ["tests/*.js"], languageOptions: { globals: globals.node } },
];
