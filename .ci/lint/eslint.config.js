// ESLint's recommended rules, and the globals of each place where our JavaScript runs.
// Paths are from the root of the repository.
import js from '@eslint/js';
import html from 'eslint-plugin-html';
import globals from 'globals';

export default [
  js.configs.recommended,
  { linterOptions: { reportUnusedDisableDirectives: 'error' } },
  {
    files: ['benches/**/*.js'],
    languageOptions: { sourceType: 'commonjs', globals: globals.node },
  },
  {
    // Rust joins a page's files into one script. Each names what it takes from the others, and gives them.
    files: ['src/**/*.js', 'examples/js/src/**/*.js'],
    languageOptions: { sourceType: 'script', globals: globals.browser },
  },
  {
    files: ['**/*.html'],
    plugins: { html },
    // `{script}` is where Rust's `format!` puts a page's script.
    languageOptions: { globals: { ...globals.browser, script: 'readonly' } },
  },
  {
    // Puzzles and test data, for any profile.
    files: ['examples/js/{puzzles,tests}/**/*.js'],
    languageOptions: { sourceType: 'commonjs', globals: { ...globals.node, ...globals.browser } },
  },
  {
    // Rust puts a case of the corpus in place of this name.
    files: ['examples/js/tests/cli/corpus.js'],
    languageOptions: { globals: { CASE: 'readonly' } },
  },
  {
    // These show what an engine does with odd code, and their output is recorded.
    files: ['examples/js/tests/{scripts,traces}/**/*.{js,mjs,cjs}'],
    rules: { 'no-regex-spaces': 'off', 'no-sparse-arrays': 'off', 'no-undef': 'off', 'no-unused-vars': 'off' },
  },
];
