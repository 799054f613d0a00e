"""Make a benchmark data set from Debian packages; bench/setup.sh runs this.

A set is three float32 files: NAME.base.npy to index, NAME.train.npy to learn
from and NAME.test.npy to measure with. No row is in two of them, though a
paragraph that the documentation repeats can be. The splits are seeded, but the
text follows the package versions that apt serves.
"""

import argparse
import gzip
import html
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

SEED = 1
QUERIES = 1_000
PARAGRAPHS = 100_000

# Patterns that apt expands, where Debian releases name a package by its version.
DOCUMENTATION = (
    "^linux-doc-6\\.[0-9]+$",
    "^python3\\.[0-9]+-doc$",
    "^postgresql-doc-[0-9]+$",
    "^python-django-doc$",
    "^git-doc$",
    "^debian-reference-en$",
)

# The ONNX export of sentence-transformers/all-MiniLM-L6-v2 with 8-bit weights:
# about three times as fast as float32, and at a cosine of 0.99 from its vectors.
MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL_FILE = "onnx/model_quantized.onnx"
MODEL_TOKENS = 256
MODEL_DIMENSION = 384
BATCH = 16

PACKAGE_MODEL = "sentence-transformers/all-distilroberta-v1"
PACKAGES = 40_000
# These labelled sets have queries that people wrote.
QUESTION_SETS = ("xquad", "condaqa", "ramdocs", "perspectrum")


def log(message: str) -> None:
    """Report progress on standard error."""
    print(message, file=sys.stderr, flush=True)


def find_package(pattern: str) -> str:
    """Return the first name that matches: one version of a manual, not several."""
    if shutil.which("apt-cache") is None:
        sys.exit("The data sets come from Debian packages, and apt is not installed.")
    found = subprocess.check_output(["apt-cache", "search", "--names-only", pattern], text=True)
    names = sorted(line.split()[0] for line in found.splitlines())
    names = [name for name in names if re.match(pattern, name)]
    if not names:
        sys.exit(f"apt knows no package {pattern}: run apt-get update.")
    return names[0]


@contextmanager
def unpacked(patterns: Sequence[str]) -> Iterator[Path]:
    """Download packages and unpack them into a temporary root, installing nothing."""
    names = [find_package(pattern) for pattern in patterns]
    log(f"Downloading {', '.join(names)}")
    with tempfile.TemporaryDirectory() as scratch:
        if subprocess.call(["apt-get", "-qq", "download", *names], cwd=scratch) != 0:
            sys.exit("The download failed: run apt-get update and try again.")
        root = Path(scratch, "root")
        for package in Path(scratch).glob("*.deb"):
            subprocess.check_call(["dpkg-deb", "--extract", package, root])
        yield root


def read_images(path: Path) -> Vectors:
    """Read a gzipped IDX file of 28 x 28 images, scaled to 0..1."""
    pixels = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16)
    return pixels.reshape(-1, 28 * 28).astype(np.float32) / np.float32(255)


def make_images() -> tuple[Vectors, Vectors]:
    """Return Fashion-MNIST's training split, and queries from its test split."""
    with unpacked(["^dataset-fashion-mnist$"]) as root:
        directory = root / "usr/share/datasets/fashion-mnist"
        base = read_images(directory / "train-images-idx3-ubyte.gz")
        held_out = read_images(directory / "t10k-images-idx3-ubyte.gz")
    return base, np.random.default_rng(SEED).permutation(held_out)[: 2 * QUERIES]


def is_prose(text: str) -> bool:
    """Tell English sentences of moderate length from code, tables and translations."""
    if not 80 <= len(text) <= 400:
        return False
    return len(re.findall(r"[A-Za-z ]", text)) >= 0.85 * len(text)


def read_paragraphs(root: Path) -> Iterator[str]:
    """Yield the prose of every HTML page under root, repetitions included."""
    for page in sorted(root.rglob("*.html")):
        if page.is_symlink() or "translations" in page.parts:
            continue
        source = page.read_text(encoding="utf-8", errors="replace")
        for markup in re.findall(r"<p(?:\s[^>]*)?>(.*?)</p>", source, re.DOTALL):
            text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())
            if is_prose(text):
                yield text


def embed(texts: Sequence[str]) -> Vectors:
    """Return unit-length, mean-pooled embeddings, as sentence-transformers does."""
    # Imported here because only this set needs them installed.
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    tokenizer.truncation = None
    encoder = tokenizer.compile()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, MODEL_FILE), options)

    # Batches of one length need no padding, and a copy is embedded once.
    by_length: dict[int, dict[tuple[int, ...], list[int]]] = {}
    for row, text in enumerate(texts):
        tokens = tuple(encoder.encode(text).ids[:MODEL_TOKENS])
        by_length.setdefault(len(tokens), {}).setdefault(tokens, []).append(row)

    vectors = np.empty((len(texts), MODEL_DIMENSION), np.float32)
    done = 0
    for _, rows_of in sorted(by_length.items()):
        distinct = list(rows_of)
        for start in range(0, len(distinct), BATCH):
            batch = distinct[start : start + BATCH]
            ids = np.array(batch, np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            for tokens, vector in zip(batch, model.run(None, inputs)[0].mean(axis=1), strict=True):
                vectors[rows_of[tokens]] = vector / np.linalg.norm(vector)
        before, done = done, done + sum(map(len, rows_of.values()))
        if done // 10_000 > before // 10_000:
            log(f"Embedded {done:,} of {len(texts):,} paragraphs")
    return vectors


def make_text() -> tuple[Vectors, Vectors]:
    """Return embedded documentation paragraphs, and held-out ones as queries."""
    with unpacked(DOCUMENTATION) as root:
        paragraphs = list(read_paragraphs(root))
    required_count = PARAGRAPHS + 2 * QUERIES
    if len(paragraphs) < required_count:
        sys.exit(f"The packages hold {len(paragraphs):,} paragraphs, expected {required_count:,}.")
    log(f"Embedding {required_count:,} of {len(paragraphs):,} paragraphs; this takes minutes")
    sample = np.random.default_rng(SEED).permutation(len(paragraphs))[:required_count]
    vectors = embed([paragraphs[i] for i in sample])
    return vectors[:PARAGRAPHS], vectors[PARAGRAPHS:]


def make_packages() -> tuple[Vectors, Vectors]:
    """Return the embedded one-line descriptions of packages, and held-out ones as queries."""
    from encoder import Encoder  # Imported here because only this set needs its packages.

    listed = subprocess.check_output(["apt-cache", "dumpavail"], text=True)
    descriptions = sorted(re.findall(r"^Description(?:-en)?: (.+)$", listed, re.MULTILINE))
    required_count = PACKAGES + 2 * QUERIES
    if len(descriptions) < required_count:
        sys.exit(f"apt lists {len(descriptions):,} packages, expected {required_count:,}.")
    log(f"Embedding {required_count:,} descriptions; this takes minutes")
    sample = np.random.default_rng(SEED).permutation(len(descriptions))[:required_count]
    vectors = Encoder(PACKAGE_MODEL).embed([descriptions[i] for i in sample])
    return vectors[:PACKAGES], vectors[PACKAGES:]


def make_questions(directory: Path) -> tuple[Vectors, Vectors]:
    """Return the distinct documents of all labelled sets under e5, and real questions."""
    generator = np.random.default_rng(SEED)
    documents = [np.load(path) for path in sorted(directory.glob("*.e5.base.npy"))]
    questions = [np.load(directory / f"{name}.e5.queries.npy") for name in QUESTION_SETS]
    base = generator.permutation(np.unique(np.concatenate(documents), axis=0))
    return base, generator.permutation(np.concatenate(questions))[: 2 * QUERIES]


def save(path: Path, vectors: Vectors) -> None:
    """Write a .npy file that an interruption cannot leave half written."""
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.save(file, vectors)
    partial.replace(path)
    log(f"Wrote {path}: {vectors.shape[0]:,} x {vectors.shape[1]}")


def main() -> None:
    """Make the set named on the command line."""
    makers: dict[str, Callable[[], tuple[Vectors, Vectors]]] = {
        "images": make_images,
        "text": make_text,
        "packages": make_packages,
        "questions": lambda: make_questions(args.output_directory),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=makers)
    parser.add_argument("output_directory", type=Path)
    args: argparse.Namespace = parser.parse_args()

    args.output_directory.mkdir(parents=True, exist_ok=True)
    base, queries = makers[args.name]()
    save(args.output_directory / f"{args.name}.train.npy", queries[:QUERIES])
    save(args.output_directory / f"{args.name}.test.npy", queries[QUERIES:])
    save(args.output_directory / f"{args.name}.base.npy", base)  # Last: it marks a complete set.


if __name__ == "__main__":
    main()
