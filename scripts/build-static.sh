#!/usr/bin/env bash
# Runs go build in the current directory, and links FAISS, OpenBLAS and the C and
# C++ runtimes statically, so that the binary needs no other file. Linux only.
# Usage: scripts/build-static.sh [go build flags] [packages]
#
#   GO_LDFLAGS  more flags for Go's linker, such as "-s -w"
#
# It first runs install-faiss.sh, whose variables apply.
set -euo pipefail
scripts=$(dirname "${BASH_SOURCE[0]}")
read -ra cxx <<<"${CXX:-c++}"

die() {
  echo "lotusfilter: $*" >&2
  exit 1
}

has_archive() { [[ $("${cxx[@]}" -print-file-name="lib$1.a") == /* ]]; }

[[ $(uname) == Linux ]] || die "static linking with FAISS needs Linux; elsewhere, build with CGO_ENABLED=0"
for argument in "$@"; do
  [[ ! $argument =~ ^--?ldflags(=|$) ]] || die "-ldflags would replace the flags for static linking; set GO_LDFLAGS instead"
done
exports=$(FAISS_STATIC=1 "$scripts/install-faiss.sh")
eval "$exports"

# OpenBLAS's LAPACK is written in Fortran, whose runtime needs libquadmath on x86.
has_archive gfortran || "$scripts/apt-install.sh" "libgfortran-$("${cxx[@]}" -dumpversion)-dev"
libraries="-lfaiss_c -lfaiss -lopenblas -lgfortran"
! has_archive quadmath || libraries+=" -lquadmath"

# A static glibc cannot load the modules that resolve host and user names, so the tags select Go's resolvers.
CGO_ENABLED=1 go build -tags netgo,osusergo \
  -ldflags "${GO_LDFLAGS:-} -linkmode external -extldflags '-static $libraries'" "$@"
