#!/usr/bin/env bash
# Makes FAISS 1.11 or later, with its C API, available to cgo. An installed
# FAISS is used as it is; otherwise 1.11.0 is built, once.
#
# Standard output gets the exports that Go needs to find it, which is none after
# a system install:  eval "$(scripts/install-faiss.sh)"
#
#   FAISS_PREFIX  where to look and install (default: /usr/local if writable,
#                 else ~/.local/share/lotusfilter/faiss)
#   FAISS_SOURCE  path or URL of faiss_1.11.0.orig.tar.gz (default: apt's mirror)
#   FAISS_MARCH   the compiler's -march (default: this CPU's best x86-64 level)
#   FAISS_JOBS    parallel compile jobs (default: all cores)
#   FAISS_STATIC  if set, add the static archives to an earlier install that lacks them
set -euo pipefail

readonly version=1.11.0
readonly tarball=faiss_$version.orig.tar.gz
readonly sha256=c5d517da6deb6a6d74290d7145331fc7474426025e2d826fa4a6d40670f4493c
readonly system_prefix=/usr/local
scripts=$(dirname "${BASH_SOURCE[0]}")
read -ra cxx <<<"${CXX:-c++}"

die() {
  echo "lotusfilter: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# usable CPPFLAGS LDFLAGS succeeds if a program built with them runs against FAISS.
usable() {
  # shellcheck disable=SC2086 # the flags are lists of words
  "${cxx[@]}" -std=c++20 $1 -x c++ - -o "$work/probe" $2 -lfaiss_c -lfaiss 2>/dev/null <<'CPP' && "$work/probe" 2>/dev/null
#include <faiss/Index.h>
#include <faiss/c_api/index_factory_c.h>
static_assert(FAISS_VERSION_MAJOR * 100 + FAISS_VERSION_MINOR >= 111);
int main() {
    FaissIndex* index;
    return faiss_index_factory(&index, 1, "Flat", METRIC_L2);
}
CPP
}

# announce PREFIX... prints the exports for a FAISS under the prefixes, or fails if there is none.
announce() {
  local cppflags=${CGO_CPPFLAGS:-} ldflags=${CGO_LDFLAGS:-} dir
  for dir in "$@"; do
    cppflags+="${cppflags:+ }-I$dir/include"
    ldflags+="${ldflags:+ }-L$dir/lib -Wl,-rpath,$dir/lib"
  done
  usable "$cppflags" "$ldflags" || return 1
  (($# == 0)) || printf "export CGO_CPPFLAGS='%s'\nexport CGO_LDFLAGS='%s'\n" "$cppflags" "$ldflags"
}

announce_installed() {
  if [[ -n ${FAISS_PREFIX:-} && $prefix != "$system_prefix" ]]; then
    [[ -d $prefix/include/faiss ]] && announce "$prefix"
  else
    announce || announce "$prefix" || { have brew && announce "$(brew --prefix faiss)" "$(brew --prefix libomp)"; }
  fi
}

debian_mirror() {
  # shellcheck disable=SC2016 # apt expands the field
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p
}

fetch() {
  local source=${FAISS_SOURCE:-} mirror
  if [[ -f $source ]]; then
    cp "$source" "$work/$tarball"
  elif [[ -n $source ]]; then
    [[ $source == *://* ]] || die "FAISS_SOURCE names no file: $source"
    curl -fsSL -o "$work/$tarball" "$source" 2>/dev/null || die "curl could not download $source; set FAISS_SOURCE to a local copy"
  else
    [[ -n $(debian_mirror) ]] || apt-get update -qq &>/dev/null || true
    mirror=$(debian_mirror) || true
    [[ -n $mirror ]] || die "apt lists no Debian mirror; run 'sudo apt-get update', or set FAISS_SOURCE to a path or URL of $tarball"
    # apt's own downloader honours the machine's proxy and credentials.
    source=${mirror}pool/main/f/faiss/$tarball
    /usr/lib/apt/apt-helper download-file "$source" "$work/$tarball" &>/dev/null ||
      die "could not download $tarball from apt's mirror; set FAISS_SOURCE to another copy"
  fi
  [[ $(sha256sum <"$work/$tarball") == "$sha256 "* ]] ||
    die "$source does not have the SHA-256 $sha256; set FAISS_SOURCE to an intact $tarball"
}

# FAISS_OPT_LEVEL would put the fast code in libfaiss_c_avx2, which go-faiss never
# links, so the vector level goes in through -march. On arm64, NEON is always on.
vector_flags() {
  local march=${FAISS_MARCH:-} native
  if [[ -z $march && $(uname -m) == x86_64 ]]; then
    native=$("${cxx[@]}" -march=native -dM -E -x c++ /dev/null)
    case $native in
      *__AVX512VL__*) march=x86-64-v4 ;;
      *__AVX2__*) march=x86-64-v3 ;;
    esac
  fi
  # FAISS leaves its distance loops to the compiler, which may stop at 256 bits unless told.
  [[ $march != x86-64-v4 ]] || march+=" -mprefer-vector-width=512"
  echo "${march:+-march=$march}"
}

# The static archives reuse the object files of the shared libraries.
install_archives() {
  local library
  for library in faiss faiss_c; do
    find "$work/build" -path "*/CMakeFiles/$library.dir/*.o" -exec ar qc "$work/lib$library.a" {} + &&
      ranlib "$work/lib$library.a" &&
      install -m 644 "$work/lib$library.a" "$prefix/lib/" || return
  done
}

install_all() {
  cmake --install "$work/build" --strip && install_archives
}

# build INSTALLER compiles FAISS and runs the function INSTALLER.
build() {
  local flags log
  flags=$(vector_flags)
  log=$(mktemp "${TMPDIR:-/tmp}/faiss-build.XXXXXX")
  echo "Building FAISS $version ${flags:+($flags) }into $prefix; this takes a few minutes, once" >&2
  mkdir "$work/src"
  tar -xzf "$work/$tarball" -C "$work/src" --strip-components=1
  # shellcheck disable=SC2016 # $ORIGIN is for the loader: libfaiss_c finds libfaiss beside it
  {
    cmake -S "$work/src" -B "$work/build" -DCMAKE_BUILD_TYPE=Release \
      -DCMAKE_CXX_FLAGS="$flags -fno-semantic-interposition" \
      -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_RPATH='$ORIGIN' \
      -DBUILD_SHARED_LIBS=ON -DFAISS_ENABLE_C_API=ON -DBUILD_TESTING=OFF -DFAISS_ENABLE_EXTRAS=OFF \
      -DFAISS_ENABLE_GPU=OFF -DFAISS_ENABLE_PYTHON=OFF -DFAISS_ENABLE_MKL=OFF &&
      cmake --build "$work/build" --target faiss_c --parallel "${FAISS_JOBS:-$(getconf _NPROCESSORS_ONLN)}" &&
      "$1"
  } &>"$log" || die "the FAISS build failed (it needs cmake 3.24, OpenMP, BLAS and LAPACK); see $log"
  rm "$log"
  ((EUID != 0)) || ldconfig
}

if [[ -w $system_prefix ]]; then
  prefix=${FAISS_PREFIX:-$system_prefix}
else
  prefix=${FAISS_PREFIX:-${XDG_DATA_HOME:-$HOME/.local/share}/lotusfilter/faiss}
fi
[[ $prefix == /* ]] || prefix=$PWD/$prefix
[[ $prefix != *[[:space:],\']* ]] || die "linker flags cannot hold the path \"$prefix\"; set FAISS_PREFIX to one without spaces, commas or quotes"
have "${cxx[0]}" || die "no C++ compiler; install one (on Debian: sudo apt-get install g++)"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

installer=install_all
if announce_installed >"$work/exports"; then
  if [[ -z ${FAISS_STATIC:-} || -f $prefix/lib/libfaiss_c.a ]]; then
    cat "$work/exports"
    exit
  fi
  # Archives of another version would not match the installed headers.
  [[ $(awk '/^#define FAISS_VERSION_(MAJOR|MINOR|PATCH) /{print $3}' "$prefix/include/faiss/Index.h" 2>/dev/null | paste -sd.) == "$version" ]] ||
    die "FAISS_STATIC needs FAISS $version in $prefix; set FAISS_PREFIX to a new directory"
  installer=install_archives
fi
[[ $(uname) != Darwin ]] || die "FAISS is missing; run: brew install faiss"
if have apt-get; then
  have cmake || "$scripts/apt-install.sh" cmake libopenblas-openmp-dev
  "$scripts/apt-install.sh" libopenblas-openmp-dev
fi
have cmake || die "cmake is missing; install it, with OpenBLAS's development package"
mkdir -p "$prefix" 2>/dev/null || true
[[ -w $prefix ]] || die "cannot write to $prefix; set FAISS_PREFIX to a directory of yours"
fetch
build "$installer"
announce_installed || die "FAISS is in $prefix but does not link; check CXX, CGO_CPPFLAGS and CGO_LDFLAGS"
