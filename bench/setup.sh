#!/bin/sh
# Prepares what the benchmark needs, outside the repository and without root.
#
#   bench/setup.sh          both of these:
#   bench/setup.sh peers    a Python environment with lotf, faiss-cpu and pyversity
#   bench/setup.sh data     the images and text sets, from Debian packages
#
#   bench/setup.sh packages the packages set, of 768 dimensions
#   bench/setup.sh answers DIRECTORY
#                           the labelled sets and the questions set, from their source files
#                           in DIRECTORY; docs/benchmarks.md says where to get those
#
# Everything goes under $LOTUS_CACHE (default ~/.cache/lotusfilter), and what is
# already there is kept. $PYTHON names the interpreter, 3.11 or later.
set -eu

scripts=$(CDPATH='' cd -- "$(dirname -- "$0")/python" && pwd)
cache=${LOTUS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lotusfilter}
venv=$cache/venv
python=${PYTHON:-python3}

die() {
	echo "bench/setup.sh: $1" >&2
	exit 1
}

make_venv() {
	"$venv/bin/python" -c 'import pip' 2>/dev/null && return
	"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
		die "Python 3.11 or later is needed: install python3, or name one in PYTHON"
	"$python" -m venv --clear "$venv" ||
		die "cannot make a Python environment: on Debian, install python3-venv"
}

# A copy of each requirements file records what is installed.
require() {
	cmp -s "$scripts/$1" "$venv/$1" && return
	echo "Installing $1 into $venv" >&2
	"$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$scripts/$1"
	cp "$scripts/$1" "$venv/$1"
}

# A set's base file is written last, so it marks a complete set.
missing() { [ ! -f "$cache/data/$1.base.npy" ]; }

make_set() { "$venv/bin/python" -B "$scripts/make_data.py" "$1" "$cache/data"; }

case $#:${1-} in
0: | 1:peers | 1:data | 1:packages | 2:answers) ;;
*) die "usage: bench/setup.sh [peers | data | packages | answers DIRECTORY]" ;;
esac

make_venv
require requirements.txt
[ "${1-}" = peers ] && exit

if [ "${1-}" = answers ] || [ "${1-}" = packages ]; then
	require requirements-text.txt
	require requirements-answers.txt
fi
if [ "${1-}" = answers ]; then
	if missing records.e5; then
		"$venv/bin/python" -B "$scripts/make_answers.py" "$2" "$cache/data"
	fi
	if missing questions; then
		make_set questions
	fi
	exit
fi
if [ "${1-}" = packages ]; then
	if missing packages; then
		make_set packages
	fi
	exit
fi

if missing images; then
	make_set images
fi
if missing text; then
	require requirements-text.txt
	make_set text
fi
