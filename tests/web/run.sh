#!/usr/bin/env bash
# Runs the tests of sites and of their page, or another file's: tests/web/run.sh BUILD_FOLDER [TEST_FILE]
set -euo pipefail
SFUMATO_BUILD=$(realpath "$1")
export SFUMATO_BUILD
here=$(dirname "$0")

# `make test` looks for the first of these two lines.
skip() {
  printf '%s\n' "$here: Skipped" "$1"
  [[ ${CI:-} != true ]]
  exit
}

built=share/sfumato/web/core.wasm
if [[ ${2:-} == served_test.mjs ]]; then built=generated/page/page.js; fi
[[ -e $SFUMATO_BUILD/$built ]] || skip "The web page was not built. Run make web."
command -v node >/dev/null || skip "The web's tests need Node.js. Run scripts/setup.sh test."
if (($# == 1)); then node "$here/site_test.mjs"; fi
command -v chromedriver >/dev/null || skip "The page's tests need Chromium and its driver. Run scripts/setup.sh test."
node "$here/${2:-page_test.mjs}"
