#!/usr/bin/env bash
# Fails if regenerating simd would change it. Works on a copy, so it needs no git
# and leaves the tree alone.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R go.mod go.sum simd "$copy"
go -C "$copy" generate ./simd
diff -ru simd "$copy/simd" || {
  echo "lotusfilter: generated code is out of date; run: go generate ./simd" >&2
  exit 1
}
