"""Make the labelled sets of the answers suite; bench/setup.sh runs this.

The source directory holds xquad/xquad.en.json, in perspectrum/ the files
perspective_pool_v1.0.json and perspectrum_with_answers_v1.0.json, and NAME.json.gz for each
name in CONVERTED_SETS. docs/benchmarks.md describes them.

For each set and model this writes SET.MODEL.base.npy and SET.MODEL.queries.npy, and for each
set SET.qrels. Those are TREC lines, "query need document 1", which name queries and documents
by their row.
"""

import argparse
import calendar
import gzip
import itertools
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from encoder import Encoder
from make_data import DOCUMENTATION, SEED, log, read_paragraphs, save, unpacked

CHUNK_WORDS = 40
STRIDE = 32
OVERLAPPING_STRIDE = 10
MAX_VERSIONS = 12
UNRELATED_PARAGRAPHS = 7_400
CONVERTED_SETS = ("condaqa", "ramdocs", "abt-buy", "amazon-google", "django")

# Every pair of a prefix and a trade is the name of a generated customer.
NAME_PREFIXES = "Harbor Summit Maple Granite Riverside Northgate Copper Meadow Orchard".split()
TRADES = "Bakery Logistics Dental Printing Hardware Textiles Catering Optics Plumbing".split()
INVOICE_TEMPLATE = (
    "Invoice {number} for {customer}, covering {month} 2025. The amount due is {amount} dollars. "
    "Payment is due within 30 days of the invoice date, by bank transfer. "
    "Please quote the invoice number with your payment."
)


@dataclass(frozen=True)
class Model:
    """An embedding model, and the prefixes that it was trained with."""

    repository: str
    query_prefix: str = ""
    passage_prefix: str = ""


MODELS = {
    "minilm": Model("sentence-transformers/all-MiniLM-L6-v2"),
    "e5": Model("intfloat/e5-small-v2", "query: ", "passage: "),
}


@dataclass
class LabelledSet:
    """Documents and queries. A query has needs, and a need lists the rows that meet it."""

    documents: list[str] = field(default_factory=list)
    queries: list[str] = field(default_factory=list)
    needs: list[list[list[int]]] = field(default_factory=list)

    def add_query(self, query: str, needs: list[list[int]]) -> None:
        """Add a query, unless no document can answer it."""
        needs = [rows for rows in needs if rows]
        if needs:
            self.queries.append(query)
            self.needs.append(needs)

    def format_qrels(self) -> Iterator[str]:
        """Yield the labels as lines of a TREC file."""
        for query, needs in enumerate(self.needs):
            for need, rows in enumerate(needs, 1):
                for row in rows:
                    yield f"{query} {need} {row} 1\n"


@dataclass
class Paragraph:
    """A paragraph's words, and each of its questions with the words that answer it."""

    words: list[str]
    questions: list[tuple[str, range]]


def read_json(path: Path) -> Any:
    """Read one of the source files."""
    if not path.is_file():
        sys.exit(f"{path} is missing: docs/benchmarks.md says where to get it.")
    content = path.read_bytes()
    return json.loads(gzip.decompress(content) if path.suffix == ".gz" else content)


def read_xquad(source: Path) -> Iterator[Paragraph]:
    """Yield the English paragraphs of XQuAD."""
    for article in read_json(source / "xquad/xquad.en.json")["data"]:
        for paragraph in article["paragraphs"]:
            words = list(re.finditer(r"\S+", paragraph["context"]))
            questions = []
            for question in paragraph["qas"]:
                answer = question["answers"][0]
                start = answer["answer_start"]
                end = start + len(answer["text"])
                span = [i for i, w in enumerate(words) if w.start() < end and w.end() > start]
                questions.append((question["question"], range(span[0], span[-1] + 1)))
            yield Paragraph([word.group() for word in words], questions)


def windows(words: int, stride: int) -> Iterator[range]:
    """Yield the word ranges of a paragraph's chunks, of which the last may be short."""
    for start in range(0, words, stride):
        yield range(start, min(start + CHUNK_WORDS, words))
        if start + CHUNK_WORDS >= words:
            return


def edit(paragraph: Paragraph, window: range, rng: np.random.Generator) -> str:
    """Generate a version of a chunk, with one or two words changed that are in no answer."""
    words = list(paragraph.words)
    answers = {index for _, span in paragraph.questions for index in span}
    free = [index for index in window if index not in answers]
    for index in rng.permutation(free)[: rng.integers(1, 3)]:
        words[index] = paragraph.words[rng.integers(len(words))]
    return " ".join(words[window.start : window.stop])


def make_xquad(source: Path, unrelated: list[str], stride: int, versions: int) -> LabelledSet:
    """Cut XQuAD into chunks, each in up to so many versions, among unrelated text."""
    rng = np.random.default_rng(SEED)
    made = LabelledSet()
    for paragraph in read_xquad(source):
        windows_by_row: dict[int, range] = {}
        for window in windows(len(paragraph.words), stride):
            original = " ".join(paragraph.words[window.start : window.stop])
            edited = [edit(paragraph, window, rng) for _ in range(rng.integers(versions))]
            for text in [original, *edited]:
                windows_by_row[len(made.documents)] = window
                made.documents.append(text)
        for question, span in paragraph.questions:
            ends = {span[0], span[-1]}
            rows = [row for row, window in windows_by_row.items() if ends <= set(window)]
            made.add_query(question, [rows])
    made.documents += unrelated
    return made


def make_perspectrum(source: Path) -> LabelledSet:
    """Return Perspectrum's claims, each of which needs every one of its perspectives."""
    perspectives = read_json(source / "perspectrum/perspective_pool_v1.0.json")
    row_of = {perspective["pId"]: row for row, perspective in enumerate(perspectives)}
    made = LabelledSet([perspective["text"] for perspective in perspectives])
    for claim in read_json(source / "perspectrum/perspectrum_with_answers_v1.0.json"):
        needs = [sorted({row_of[p] for p in group["pids"]}) for group in claim["perspectives"]]
        made.add_query(claim["text"], needs)
    return made


def read_converted(source: Path, name: str) -> LabelledSet:
    """Read a set whose file lists its documents, its queries and their needs."""
    content = read_json(source / f"{name}.json.gz")
    made = LabelledSet(content["docs"])
    for query, needs in zip(content["queries"], content["needs"], strict=True):
        made.add_query(query, needs)
    return made


def make_records() -> LabelledSet:
    """Generate an invoice for each customer and month, and a query that names each."""
    rng = np.random.default_rng(SEED)
    made = LabelledSet()
    for prefix, trade, month in itertools.product(NAME_PREFIXES, TRADES, calendar.month_name[1:]):
        customer = f"{prefix} {trade}"
        number, amount = rng.integers(10_000, 100_000), rng.integers(100, 10_000)
        made.add_query(f"How much is {customer}'s invoice for {month}?", [[len(made.documents)]])
        made.documents.append(
            INVOICE_TEMPLATE.format(number=number, customer=customer, month=month, amount=amount)
        )
    return made


def sample_unrelated_text() -> list[str]:
    """Return a seeded sample of the paragraphs of Debian's documentation."""
    with unpacked(DOCUMENTATION) as root:
        paragraphs = sorted(set(read_paragraphs(root)))
    sample = np.random.default_rng(SEED).permutation(len(paragraphs))[:UNRELATED_PARAGRAPHS]
    return [paragraphs[i] for i in sample]


def main() -> None:
    """Make every set with every model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("output_directory", type=Path)
    args = parser.parse_args()

    converted = {name: read_converted(args.source, name) for name in CONVERTED_SETS}
    perspectrum = make_perspectrum(args.source)
    unrelated = sample_unrelated_text()
    sets = {
        "xquad": make_xquad(args.source, unrelated, STRIDE, 1),
        "overlapping": make_xquad(args.source, unrelated, OVERLAPPING_STRIDE, 1),
        "versions": make_xquad(args.source, unrelated, STRIDE, MAX_VERSIONS),
        "perspectrum": perspectrum,
        **converted,
        "records": make_records(),
    }
    args.output_directory.mkdir(parents=True, exist_ok=True)
    for name, made in sets.items():
        (args.output_directory / f"{name}.qrels").write_text("".join(made.format_qrels()))
    for label, model in MODELS.items():
        log(f"Embedding with {model.repository}; this takes minutes")
        encoder = Encoder(model.repository)
        for name, made in sets.items():
            base_path = args.output_directory / f"{name}.{label}.base.npy"
            if base_path.exists():  # It is written last, so an interrupted run resumes here.
                continue
            queries = encoder.embed([model.query_prefix + text for text in made.queries])
            save(args.output_directory / f"{name}.{label}.queries.npy", queries)
            base = encoder.embed([model.passage_prefix + text for text in made.documents])
            save(base_path, base)


if __name__ == "__main__":
    main()
