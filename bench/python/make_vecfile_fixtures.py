"""Write internal/vecfile's test files with the tools that users write theirs with.

Needs numpy, pandas and pyarrow. The files are committed: run this only to add one.
"""

import json
import uuid
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

DIRECTORY = Path(__file__).parents[2] / "internal/vecfile/testdata"


def write_vectors() -> None:
    """Write one matrix, exact in every type, in every form; and its ids."""
    x = np.array([[7, 200, 3, 0], [7, 5, 128, 0], [255, 1, 9, 64]])
    ids = [900, 7, 2**40]
    names = ["a b", "é", "007"]
    for name, dtype in {"f2": "<f2", "f4": "<f4", "f8": "<f8", "u1": "u1", "big": ">f4"}.items():
        np.save(DIRECTORY / f"vectors.{name}.npy", x.astype(dtype))
    np.save(DIRECTORY / "vectors.fortran.npy", np.asfortranarray(x, np.float32))
    np.save(DIRECTORY / "ids.npy", np.array(ids))
    np.save(DIRECTORY / "names.npy", np.array(names))
    np.savetxt(DIRECTORY / "vectors.savetxt.txt", x, header="some vectors")
    np.savetxt(DIRECTORY / "ids.savetxt.txt", ids)

    rows = list(x.astype(np.float32))
    pd.DataFrame(rows).to_csv(DIRECTORY / "vectors.wide.csv")
    pd.Series(ids).to_csv(DIRECTORY / "ids.series.csv")
    frame = pd.DataFrame({"id": ids, "title": names, "embedding": rows})
    frame.to_csv(DIRECTORY / "vectors.arrays.csv")
    frame.assign(embedding=[list(row) for row in rows]).to_csv(DIRECTORY / "vectors.lists.csv")
    frame.to_json(DIRECTORY / "vectors.jsonl", orient="records", lines=True)
    frame.to_parquet(DIRECTORY / "vectors.parquet")
    for name, kind in {"f2": np.float16, "f8": np.float64, "u1": np.uint8}.items():
        column = pa.FixedSizeListArray.from_arrays(pa.array(x.astype(kind).ravel()), 4)
        path = DIRECTORY / f"vectors.{name}.parquet"
        pq.write_table(pa.table({"x": column}), path, row_group_size=2, compression="zstd")
    write_exports(x.astype(np.float32), ids)
    nulls = pa.table({"a": [[1.0], None], "b": [[1.0], [None]]})
    pq.write_table(nulls, DIRECTORY / "nulls.parquet")


def write_exports(x: npt.NDArray[np.float32], ids: list[int]) -> None:
    """Write the matrix in the less usual forms of NumPy and Parquet."""
    with (DIRECTORY / "vectors.format3.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version=(3, 0))
    lists = pa.array(x.tolist(), pa.list_(pa.float32()))
    # Pages this small end in an empty one.
    pq.write_table(
        pa.table({"id": ids, "embedding": lists}),
        DIRECTORY / "vectors.v2-pages.parquet",
        data_page_version="2.0",
        data_page_size=1,
        write_batch_size=1,
    )
    uuids = pa.array([uuid.UUID(int=n).bytes for n in ids], pa.uuid())
    pq.write_table(pa.table({"id": uuids, "embedding": lists}), DIRECTORY / "vectors.uuid.parquet")
    nested = pa.StructArray.from_arrays([pa.array(ids), lists], ["id", "values"])
    pq.write_table(pa.table({"doc": nested}), DIRECTORY / "vectors.nested.parquet")
    wide = {"id": ids} | {f"e{i}": column for i, column in enumerate(x.T)}
    pq.write_table(pa.table(wide), DIRECTORY / "wide.parquet", row_group_size=2)


def write_results() -> None:
    """Write search results, padded as FAISS does and ragged."""
    ids = np.array([[4, 2, 9], [5, -1, -1]], np.int32)
    distances = np.array([[0.5, 1, 2], [3, np.finfo(np.float32).max, np.inf]], np.float32)
    for name, array in {"padded_ids": ids, "padded_distances": distances}.items():
        np.save(DIRECTORY / f"{name}.npy", array)
        np.savetxt(DIRECTORY / f"{name}.txt", array)
        pd.DataFrame(array).to_csv(DIRECTORY / f"{name}.csv")
        lines = [json.dumps(row) + "\n" for row in array.tolist()]
        (DIRECTORY / f"{name}.jsonl").write_text("".join(lines))
    vectors = [[[0, 0], [0, 0], [3, 0]], [[9, 0], [np.nan] * 2, [np.nan] * 2]]
    np.save(DIRECTORY / "candidate_vectors.npy", np.array(vectors, np.float32))
    ragged = pd.DataFrame({"ids": [[4, 2], [], [5]], "distances": [[0.5, 1], [], [3.0]]})
    ragged.to_parquet(DIRECTORY / "ragged.parquet")
    ragged.to_csv(DIRECTORY / "ragged.csv")
    ragged.to_json(DIRECTORY / "ragged.jsonl", orient="records", lines=True)


def write_frames() -> None:
    """Write a frame whose index is stored as a column, and one with attributes of each type."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 16)).astype(np.float32))
    frame.iloc[[3, 0, 4, 1, 2]].rename(columns=str).to_parquet(DIRECTORY / "shuffled.parquet")
    typed = {
        "id": ["a", "b"],
        "embedding": [[1.0, 0.0], [0.0, 1.0]],
        "year": [2025, 2024],
        "price": [0.5, None],
        "public": [True, False],
        "tags": [["x", "y"], None],
        "time": [pd.Timestamp("2025-01-31T09:00:00Z"), None],
        "day": [pd.Timestamp("2025-01-31").date(), None],
    }
    pd.DataFrame(typed).to_parquet(DIRECTORY / "attributes.parquet")


if __name__ == "__main__":
    write_vectors()
    write_results()
    write_frames()
