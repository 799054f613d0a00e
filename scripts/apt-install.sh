#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing.
# Usage: scripts/apt-install.sh PACKAGE...
set -euo pipefail

die() {
  echo "lotusfilter: $*" >&2
  exit 1
}

command -v apt-get >/dev/null || die "install this system's equivalent of the Debian packages: $*"

missing=()
for package in "$@"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0
((EUID == 0)) || die "packages are missing; run: sudo apt-get install ${missing[*]}"

echo "Installing ${missing[*]}" >&2
# One unreachable third-party source fails the update but need not fail the install.
apt-get update -qq >&2 || true
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
  -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null ||
  die "apt-get could not install ${missing[*]}; check the machine's apt sources"
