"""Writes the files in this directory with Python FAISS (pip install faiss-cpu).

vectors.f32 holds 300 x 8 little-endian float32 values. Each KIND_METRIC.faiss
holds those vectors under the labels 0 to 299, except that idmap gives row i
the label 1000 + 7i. The IVF has 4 lists and probes one.

kinds.zip has an index of the first 200 vectors for each description, with and
without an IDMap, as METRIC/DESCRIPTION. An IDMap gives row i the label 9000 - 7i.
"""

import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import faiss

COUNT, DIM = 300, 8
KINDS = {
    "flat": "Flat",
    "hnsw": "HNSW8,Flat",
    "ivfflat": "IVF4,Flat",
    "pq": "PQ4x4np",
    "idmap": "IDMap,Flat",
}
METRICS = {"l2": faiss.METRIC_L2, "ip": faiss.METRIC_INNER_PRODUCT}
DESCRIPTIONS = (
    "Flat",
    "SQfp16",
    "SQ8",
    "PQ4x4fs",
    "RaBitQ",
    "HNSW4,Flat",
    "HNSW4,SQ8",
    "IVF4,Flat",
    "IVF4,SQ8",
    "IVF4,PQ4x4np",
    "IVF4,PQ4x4fs",
    "IVF4,PQ4x4fsr",
    "IVF4,RaBitQ",
    "RR8,IVF4,PQ4x4np",
    "OPQ2,IVF4,PQ4x4fs",
    "IVF4,PQ4x4fs,RFlat",
    "IVF4,PQ4x4np,Refine(SQ8)",
)


def write_kinds(path: Path, vectors: NDArray[np.float32]) -> None:
    stored = vectors[:200]
    with zipfile.ZipFile(path, "w") as archive:
        for description in (prefix + kind for kind in DESCRIPTIONS for prefix in ("", "IDMap,")):
            for name, metric in METRICS.items():
                index = faiss.index_factory(DIM, description, metric)
                index.train(vectors)
                if description.startswith("IDMap"):
                    index.add_with_ids(stored, 9000 - 7 * np.arange(len(stored)))
                else:
                    index.add(stored)
                entry = zipfile.ZipInfo(f"{name}/{description}")  # with a fixed date
                archive.writestr(entry, faiss.serialize_index(index).tobytes(), zipfile.ZIP_DEFLATED)


def main() -> None:
    here = Path(__file__).parent
    vectors = np.random.default_rng(1).standard_normal((COUNT, DIM), dtype=np.float32)
    vectors.astype("<f4").tofile(here / "vectors.f32")
    faiss.omp_set_num_threads(1)  # for the same graph every time
    for kind, description in KINDS.items():
        for name, metric in METRICS.items():
            index = faiss.index_factory(DIM, description, metric)
            index.train(vectors)
            if kind == "idmap":
                index.add_with_ids(vectors, 1000 + 7 * np.arange(COUNT))
            else:
                index.add(vectors)
            faiss.write_index(index, str(here / f"{kind}_{name}.faiss"))
    write_kinds(here / "kinds.zip", vectors)


if __name__ == "__main__":
    main()
