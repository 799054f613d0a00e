"""Drive the peers (lotf on faiss-cpu, and pyversity) for the Go benchmark.

This is a long-lived child process, so that the parent can interleave its own
timings. Each line of standard input is one JSON request, such as

    {"op": "filter", "ids": "I.npy", "distances": "D.npy", "k": 10, "out": "R.npy"}

and each gets one line on standard output: the reply, or {"error": "..."}, after
which the process goes on. It ends when standard input closes.

Arrays travel as .npy paths: float32 vectors and squared L2 distances, int64
ids. "out" receives the result ids, one row a query, padded with -1. Every
request may set "threads"; the default is 1. The process holds one set of
vectors, one index and one table. It selects the best BLAS kernels for the CPU
itself, whatever OPENBLAS_CORETYPE says.

    op           arguments                              reply
    info         -                                      versions, backend, blas
    sgemm        [size=4096]                            gflops
    load         vectors                                rows, dim
    flat         -                                      seconds
    hnsw         m, [ef_construction=40, cache]         seconds, cached
    table        epsilon, [ef_search=16, batch=4096,    seconds, entries, bytes
                 rows, out_offsets, out_neighbors]
    table_from   offsets, neighbors                     entries, bytes
    learn        queries, k, candidate_count,           epsilon, cost, row_length,
                 diversity, [ef_search=16]              seconds
    filter       ids, distances, k, [out, repeats=5]    micros, padded
    search       queries, k, candidate_count,           micros, latencies, padded
                 ef_search, [out, repeats=3,
                 latencies=true]
    pyversity    ids, distances, k, strategy,           micros
                 diversity, [out, repeats=1]

"micros" has the mean microseconds a query for each repeat, "latencies" the
microseconds of each query asked alone, and "padded" the number of queries whose
candidates ended in -1. Neighbour lists are CSR: two 1-d int64 arrays, where row
i is neighbors[offsets[i]:offsets[i+1]]. Each method below has the details.
"""

import gc
import json
import os
import platform
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import faiss
import lotf
import numpy as np
import pyversity
from numpy.typing import NDArray
from threadpoolctl import threadpool_info, threadpool_limits

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Reply = dict[str, Any]
T = TypeVar("T")

PAPER_EF_SEARCH = 16
FAISS_QUERY_BLOCK = 4096  # Smaller batches give its matrix product less than it can take.


def load_floats(path: str) -> Floats:
    """Read a matrix in the layout that the peers use without copying."""
    return np.ascontiguousarray(np.atleast_2d(np.load(path)), np.float32)


def load_ints(path: str) -> Ints:
    """Read ids or offsets in the layout that the peers use without copying."""
    return np.ascontiguousarray(np.load(path), np.int64)


def save(path: str | None, ids: Ints) -> None:
    """Write an array, if the request asked for it."""
    if path:
        with Path(path).open("wb") as file:
            np.save(file, ids)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """Return the result of work and its seconds, with no collector pause in them."""
    gc.disable()
    try:
        start = time.perf_counter()
        result = work()
        return result, time.perf_counter() - start
    finally:
        gc.enable()


def time_batch(work: Callable[[], Ints], repeats: int, out: str | None) -> list[float]:
    """Save the results of work, and return its microseconds a query for each repeat."""
    micros = []
    for _ in range(repeats):
        results, seconds = timed(work)
        micros.append(1e6 * seconds / len(results))
    if micros:
        save(out, results)
    return micros


def required(value: T | None, operations: str) -> T:
    """Return state that an earlier request must have set."""
    if value is None:
        raise ValueError(f"send {operations} first")
    return value


def count_padded(ids: Ints) -> int:
    """Count the queries for which FAISS found fewer candidates than asked."""
    return int((ids[:, -1] < 0).sum())


def largest_batch(index: Any, batch: int) -> int:
    """Limit a batch to one of FAISS's blocks: its HNSW range search aborts on a second."""
    if not hasattr(index, "hnsw"):
        return batch
    block: int = 10**8 // (index.hnsw.max_level * index.d * index.hnsw.efSearch + 1)
    return min(batch, max(block, 1))


def run_filter(table: Any, distances: Floats, ids: Ints, k: int) -> Ints:
    """Filter a batch in one call, or query by query if lotf would crash on its padding."""
    if ids[:, -1].min() >= 0:
        kept: Ints = table.filter(distances, ids, k)[1]
        return kept
    kept = np.full((len(ids), k), -1, np.int64)
    for i, found in enumerate((ids >= 0).sum(axis=1).tolist()):
        if size := min(k, found):
            query = np.s_[i : i + 1, :found]
            kept[i, :size] = table.filter(distances[query], ids[query], size)[1]
    return kept


def load_candidates(ids: str, distances: str, k: int, rows: int) -> tuple[Ints, Floats]:
    """Read candidates, rejecting those that would send a peer out of bounds."""
    labels, scores = np.atleast_2d(load_ints(ids)), load_floats(distances)
    if labels.shape != scores.shape:
        raise ValueError(f"ids are {labels.shape}, but distances are {scores.shape}")
    if not 1 <= k <= labels.shape[1]:
        raise ValueError(f"k is {k}, but a query has {labels.shape[1]} candidates")
    if labels.max() >= rows or ((labels[:, :-1] < 0) & (labels[:, 1:] >= 0)).any():
        raise ValueError(f"ids must be below {rows}, with -1 only at the end of a row")
    return labels, scores


class Peers:
    """The operations: each public method is one, and takes the request's fields."""

    def __init__(self) -> None:
        self._vectors: Floats | None = None
        self._index: Any = None
        self._table: Any = None

    def info(self) -> Reply:
        """Report versions, and fail unless lotf runs on its fast path."""
        if "boost" not in lotf.backend():
            raise RuntimeError(f"lotf is not on its fast path, boost: {lotf.backend()}")
        versions = {name: version(name) for name in ("lotf", "faiss-cpu", "pyversity", "numpy")}
        return {
            "versions": versions | {"python": platform.python_version()},
            "backend": lotf.backend(),
            "blas": [lib["architecture"] for lib in threadpool_info() if "architecture" in lib],
        }

    def sgemm(self, size: int = 4096) -> Reply:
        """Time OpenBLAS on a square matrix product, best of five."""
        a, b = np.random.default_rng(0).random((2, size, size), np.float32)
        seconds = min(timed(partial(np.matmul, a, b))[1] for _ in range(5))
        return {"gflops": 2 * size**3 / seconds / 1e9}

    def load(self, vectors: str) -> Reply:
        """Load the base vectors, dropping the index and the table."""
        self._vectors = self._index = self._table = None
        self._vectors = load_floats(vectors)
        return {"rows": self._vectors.shape[0], "dim": self._vectors.shape[1]}

    def flat(self) -> Reply:
        """Make an IndexFlatL2 the current index."""
        vectors = required(self._vectors, "load")
        self._index = faiss.IndexFlatL2(vectors.shape[1])
        return {"seconds": timed(partial(self._index.add, vectors))[1]}

    def hnsw(self, m: int, ef_construction: int = 40, cache: str | None = None) -> Reply:
        """Make an IndexHNSWFlat the current index.

        A cache file is used if it holds these vectors at these settings, and is
        written otherwise. Either way, seconds is the time that its build took.
        """
        vectors = required(self._vectors, "load")
        if m < 2:
            raise ValueError(f"m is {m}, but must be at least 2")
        self._index = None
        record = Path(f"{cache}.json")
        settings = [m, ef_construction, version("faiss-cpu"), *vectors.shape]
        if cache and Path(cache).exists() and record.exists():
            built = json.loads(record.read_text())
            if built["settings"] == settings:
                index = faiss.read_index(cache)
                stored = faiss.downcast_index(index.storage).get_xb()
                if np.array_equal(faiss.rev_swig_ptr(stored, vectors.size), vectors.ravel()):
                    self._index = index
                    return {"seconds": built["seconds"], "cached": True}

        index = faiss.IndexHNSWFlat(vectors.shape[1], m)
        index.hnsw.efConstruction = ef_construction
        _, seconds = timed(partial(index.add, vectors))
        self._index = index
        if cache:
            record.unlink(missing_ok=True)  # The record marks a complete file.
            faiss.write_index(index, cache)
            record.write_text(json.dumps({"settings": settings, "seconds": seconds}))
        return {"seconds": seconds, "cached": False}

    def table(
        self,
        epsilon: float,
        ef_search: int = PAPER_EF_SEARCH,
        batch: int = FAISS_QUERY_BLOCK,
        rows: list[int] | None = None,
        out_offsets: str | None = None,
        out_neighbors: str | None = None,
    ) -> Reply:
        """Build lotf's table on the current index, and save the given rows (default: all)."""
        index = self._index_at(ef_search)
        batch = largest_batch(index, batch)
        build = partial(lotf.CutoffTable, self._vectors, index, epsilon, batch, verbose=False)
        self._table, seconds = timed(build)
        offsets, neighbors = self._table.neighbor_offsets, self._table.flattened_neighbors
        if rows:
            lists = [neighbors[offsets[row] : offsets[row + 1]] for row in rows]
            offsets, neighbors = np.cumsum([0, *map(len, lists)]), np.concatenate(lists)
        save(out_offsets, offsets)
        save(out_neighbors, neighbors)
        return {"seconds": seconds} | self._table_size()

    def table_from(self, offsets: str, neighbors: str) -> Reply:
        """Give lotf a ready table. It needs neither vectors nor an index."""
        starts, entries = load_ints(offsets).ravel(), load_ints(neighbors).ravel()
        if starts[0] != 0 or starts[-1] != len(entries) or (np.diff(starts) < 0).any():
            raise ValueError(f"offsets must rise from 0 to {len(entries)}")
        self._table = lotf.CutoffTable.from_neighbor_lists(np.split(entries, starts[1:-1]))
        return self._table_size()

    def learn(
        self,
        queries: str,
        k: int,
        candidate_count: int,
        diversity: float,
        ef_search: int = PAPER_EF_SEARCH,
    ) -> Reply:
        """Run lotf's optimiser, with its default grid, on the current index.

        It cannot take FAISS's -1 padding, so queries that get any are left out.
        """
        index, training = self._index_at(ef_search), load_floats(queries)
        training = training[index.search(training, candidate_count)[1][:, -1] >= 0]
        arguments = (self._vectors, training, index, candidate_count, k, diversity)
        batch = largest_batch(index, FAISS_QUERY_BLOCK)
        work = partial(lotf.optimize_epsilon, *arguments, verbose=False, batch_size=batch)
        best, seconds = timed(work)
        return {
            "epsilon": float(best["epsilon"]),
            "cost": float(best["div_score"]),
            "row_length": float(best["L"]),
            "seconds": seconds,
        }

    def filter(
        self, ids: str, distances: str, k: int, out: str | None = None, repeats: int = 5
    ) -> Reply:
        """Time lotf's filter, one call for the whole batch, after an untimed call."""
        table = required(self._table, "table or table_from")
        labels, scores = load_candidates(ids, distances, k, len(table.neighbor_offsets) - 1)
        work = partial(run_filter, table, scores, labels, k)
        work()
        return {"micros": time_batch(work, repeats, out), "padded": count_padded(labels)}

    def search(
        self,
        queries: str,
        k: int,
        candidate_count: int,
        ef_search: int,
        out: str | None = None,
        repeats: int = 3,
        latencies: bool = True,
    ) -> Reply:
        """Time FAISS search plus lotf's filter: as a batch, then query by query."""
        index, batch = self._index_at(ef_search), load_floats(queries)
        table = required(self._table, "table or table_from")
        if not 1 <= k <= candidate_count:
            raise ValueError(f"k is {k}, but candidate_count is {candidate_count}")
        if len(table.neighbor_offsets) - 1 != index.ntotal:
            raise ValueError("the table does not belong to the index")

        def answer(some: Floats) -> Ints:
            distances, ids = index.search(some, candidate_count)
            return run_filter(table, distances, ids, k)

        padded = count_padded(index.search(batch, candidate_count)[1])  # Also warms the caches.
        micros = time_batch(partial(answer, batch), repeats, out)
        alone = [timed(partial(answer, one))[1] for one in batch[:, None]] if latencies else []
        return {"micros": micros, "latencies": [1e6 * s for s in alone], "padded": padded}

    def pyversity(
        self,
        ids: str,
        distances: str,
        k: int,
        strategy: str,
        diversity: float,
        out: str | None = None,
        repeats: int = 1,
    ) -> Reply:
        """Time mmr, msd, dpp, cover or ssd, not counting the gathering of vectors.

        They take relevance. That is the cosine for normalized vectors; for others it
        is the distance, mapped from the nearest and farthest candidate to 1 and 0.
        """
        vectors = required(self._vectors, "load")
        labels, scores = load_candidates(ids, distances, k, len(vectors))
        is_normalized = np.allclose(np.linalg.norm(vectors[:1000], axis=1), 1, atol=1e-3)
        kept = np.full((len(labels), k), -1, np.int64)
        seconds = np.zeros(repeats)
        for query, (row, row_distances) in enumerate(zip(labels, scores, strict=True)):
            found, row_distances = row[row >= 0], row_distances[row >= 0]
            if is_normalized:
                relevance = 1 - row_distances / 2
            else:
                spread = np.ptp(row_distances) or 1
                relevance = 1 - (row_distances - row_distances.min()) / spread
            work = partial(pyversity.diversify, vectors[found], relevance, k, strategy, diversity)
            for repeat in range(repeats):
                result, elapsed = timed(work)
                seconds[repeat] += elapsed
                kept[query, : len(result.indices)] = found[result.indices]
        save(out, kept)
        return {"micros": (1e6 * seconds / len(labels)).tolist()}

    def _index_at(self, ef_search: int) -> Any:
        index = required(self._index, "flat or hnsw")
        if hasattr(index, "hnsw"):
            index.hnsw.efSearch = ef_search
        return index

    def _table_size(self) -> Reply:
        entries, offsets = self._table.flattened_neighbors, self._table.neighbor_offsets
        return {"entries": len(entries), "bytes": entries.nbytes + offsets.nbytes}


def handle(peers: Peers, line: str) -> Reply:
    """Carry out one request."""
    request = json.loads(line)
    name, threads = request.pop("op"), request.pop("threads", 1)
    if name.startswith("_") or not hasattr(peers, name):
        raise ValueError(f"unknown op {name!r}")
    if threads < 1:
        raise ValueError(f"threads is {threads}, but must be at least 1")
    with threadpool_limits(threads):  # Reaches OpenMP and both copies of BLAS.
        reply: Reply = getattr(peers, name)(**request)
    return reply


def restart_with_best_blas() -> None:
    """Name the CPU's widest kernels to OpenBLAS, which reads that only as it loads.

    The copy inside faiss-cpu takes CPUs newer than itself for SSE-only ones, and
    its flat search then runs at a quarter of the speed.
    """
    features = faiss.supported_instruction_sets()
    if os.environ.get("FAISS_SIMD_LEVEL") == "AVX2":
        features = {"AVX2"}
    best = "SkylakeX" if "AVX512_SKX" in features else "Haswell" if "AVX2" in features else None
    if best and os.environ.get("OPENBLAS_CORETYPE") != best:
        os.environ["OPENBLAS_CORETYPE"] = best
        os.environ.pop("OPENBLAS_L2_SIZE", None)
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def main(peers: Peers) -> None:
    """Answer requests until standard input closes."""
    restart_with_best_blas()
    # Whatever the peers print goes to standard error, clear of the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        try:
            reply = json.dumps(handle(peers, line), allow_nan=False)
        except Exception as error:  # The parent reports it, and may go on.
            reply = json.dumps({"error": f"{type(error).__name__}: {error}"})
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    main(Peers())
