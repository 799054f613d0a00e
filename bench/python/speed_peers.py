"""Add to peers.py the plain searches that the speed suite compares at equal recall.

    op              arguments                              reply
    queries         queries                                -
    size            -                                      bytes
    symphony        cache                                  bytes
    deg             cache                                  -
    add             vectors                                latencies
    find_ef_search  engine, k, recall                      ef_search, recall
    plain           engine, k, ef_search, [out]            micros

An engine is "faiss", which is the current HNSW index, "symphony" or "deg". The
last two take minutes to build, so they are kept in the file that cache names.
FAISS_SIMD_LEVEL=AVX2 holds FAISS and DEG to that tier.
"""

import os
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import deglib
import faiss
import numpy as np
import rabitqlib

from peers import Floats, Ints, Peers, Reply, load_floats, main, required, time_batch, timed

LARGEST_K = 100
MAX_EF_SEARCH = 2048
PACKAGES = ("faiss-cpu", "rabitqlib", "deglib")
# DEG rescores this multiple of k. The fastest at the recall is taken.
RERANK_FACTORS = (1.2, 1.5, 2.0)


class SpeedPeers(Peers):
    """FAISS's HNSW, SymphonyQG and DEG-QG, with the ground truth for one set of queries."""

    def __init__(self) -> None:
        super().__init__()
        self._queries: Floats | None = None
        self._true_distances: Floats | None = None
        self._symphony: Any = None
        self._deg: Any = None
        self._rerank_factor = 1.0

    def info(self) -> Reply:
        """Report versions."""
        return {"versions": {name: version(name) for name in PACKAGES}}

    def queries(self, queries: str) -> Reply:
        """Load the queries, and find their true distances."""
        self._queries = load_floats(queries)
        nearest = faiss.knn(self._queries, required(self._vectors, "load"), LARGEST_K)[1]
        self._true_distances = np.sort(self._distances(nearest))
        return {}

    def size(self) -> Reply:
        """Add up the arrays of FAISS's index, which is the minimum memory that it takes."""
        graph = required(self._index, "hnsw").hnsw
        links = 4 * graph.neighbors.size() + 4 * graph.levels.size() + 8 * graph.offsets.size()
        return {"bytes": required(self._vectors, "load").nbytes + links}

    def symphony(self, cache: str) -> Reply:
        """Build SymphonyQG with its default settings. Its file holds what its memory does."""
        vectors, path = required(self._vectors, "load"), Path(cache)
        if not path.exists():
            index = rabitqlib.SymqgIndex(vectors.shape[1], seed=0)
            index.add(vectors, num_threads=faiss.omp_get_max_threads())
            index.save(f"{path}.partial")
            os.replace(f"{path}.partial", path)
        self._symphony = rabitqlib.SymqgIndex.load(path)
        return {"bytes": path.stat().st_size}

    def deg(self, cache: str) -> Reply:
        """Build DEG-QG as deglib advises: sorted, pruned, on int8 codes, rescored in float16."""
        vectors, metric = required(self._vectors, "load"), deglib.Metric
        if not Path(cache).exists():
            order = np.asarray(deglib.optimization.presort(vectors, metric=metric.FP32_L2))
            graph = deglib.build_from_data(vectors[order], labels=order.astype(np.uint32))
            deglib.optimization.prune_non_rng_edges(graph)
            graph.save_graph(f"{cache}.partial")
            os.replace(f"{cache}.partial", cache)
        tiers = deglib.cpu.InstructionSet
        tier = tiers.AVX2 if os.environ.get("FAISS_SIMD_LEVEL") == "AVX2" else tiers.Auto
        make_space = partial(deglib.FloatSpace.create, vectors.shape[1], instruction=tier)
        quantizer = deglib.optimization.ScalarQuantizerInt8()
        quantizer.fit(vectors)
        codes = deglib.load_mutable_graph(cache).to_readonly(
            feature_space=make_space(metric.Int8_L2), custom_features=quantizer.quantize(vectors)
        )
        halves = vectors.astype(np.float16).view(np.uint16)
        self._deg = deglib.create_searcher(codes, quantizer, make_space(metric.FP16_L2), halves)
        self._deg.optimize(num_threads=0)
        return {}

    def add(self, vectors: str) -> Reply:
        """Add vectors to FAISS's index one at a time."""
        add = required(self._index, "hnsw").add
        rows = load_floats(vectors)
        return {"latencies": [1e6 * timed(partial(add, row[None]))[1] for row in rows]}

    def find_ef_search(self, engine: str, k: int, recall: float) -> Reply:
        """Find the smallest efSearch that has the recall, and for DEG the best rerank factor."""
        trials = []
        for factor in RERANK_FACTORS if engine == "deg" else (1.0,):
            self._rerank_factor = factor
            found = self._bisect(engine, k, recall)
            seconds = timed(partial(self._search, engine, k, found["ef_search"]))[1]
            trials.append((found["recall"] < recall, seconds, factor, found))
        _, _, self._rerank_factor, best = min(trials, key=lambda trial: trial[:2])
        return best

    def _bisect(self, engine: str, k: int, recall: float) -> Reply:
        """Find that efSearch to within 3%, or else the maximum."""
        low, high = (0 if engine == "faiss" else k - 1), max(k, 16)
        while self._recall(engine, k, high) < recall and high < MAX_EF_SEARCH:
            low, high = high, 2 * high
        while high - low > max(1, high // 32):
            middle = (low + high) // 2
            if self._recall(engine, k, middle) < recall:
                low = middle
            else:
                high = middle
        return {"ef_search": high, "recall": self._recall(engine, k, high)}

    def plain(self, engine: str, k: int, ef_search: int, out: str | None = None) -> Reply:
        """Time all queries in one call, so that Python's overhead does not count."""
        return {"micros": time_batch(partial(self._search, engine, k, ef_search), 1, out)}

    def _search(self, engine: str, k: int, ef_search: int) -> Ints:
        ids: Ints
        threads = faiss.omp_get_max_threads()
        if engine == "deg":
            found = self._deg.search(self._queries, k, ef_search, self._rerank_factor, threads)
            ids = found.astype(np.int32)
        elif engine == "symphony":
            ids = self._symphony.search(self._queries, k, ef_search, num_threads=threads)[0]
        else:
            self._index.hnsw.efSearch = ef_search
            ids = self._index.search(self._queries, k)[1]
        return ids

    def _distances(self, ids: Ints) -> Floats:
        vectors, queries = required(self._vectors, "load"), required(self._queries, "queries")
        rows = [np.square(vectors[i] - query).sum(1) for i, query in zip(ids, queries, strict=True)]
        return np.where(ids < 0, np.inf, rows).astype(np.float32)

    def _recall(self, engine: str, k: int, ef_search: int) -> float:
        """Count a hit by its distance, since any of several exact copies will do."""
        limits = required(self._true_distances, "queries")[:, k - 1 : k]
        return float(np.mean(self._distances(self._search(engine, k, ef_search)) <= limits))


if __name__ == "__main__":
    main(SpeedPeers())
