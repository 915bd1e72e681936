"""A query's rows as a Parquet file. Arrow writes text much faster than DuckDB's own COPY does."""

from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from campusgate.errors import Unavailable
from campusgate.warehouse import sql

GROUP_CELLS = 2_000_000  # held in memory at once
SELDOM_REPEATED = {"_event", "_raw"}
FILTERED_ON = {"_fate", "term"}  # the text columns whose ranges let a reader pass over row groups


def save(connection: sql.Connection, query: str, path: Path) -> int:
    """Write the query's rows, and count them."""
    rows, count = connection.sql(query), 0
    kinds = {name: kind.id for name, kind in zip(rows.columns, rows.types, strict=True)}
    times = {name for name, kind in kinds.items() if kind == "timestamp"}
    texts = {name for name, kind in kinds.items() if kind in {"varchar", "enum"}}
    encodings = {
        "use_dictionary": list(kinds.keys() - times - SELDOM_REPEATED),
        "column_encoding": dict.fromkeys(times, "DELTA_BINARY_PACKED"),
        "compression": dict.fromkeys(kinds.keys() - SELDOM_REPEATED, "snappy"),
        "write_statistics": list(kinds.keys() - (texts - FILTERED_ON)),
    }
    try:
        with (
            rows.to_arrow_reader(GROUP_CELLS // len(kinds)) as batches,
            pa.OSFile(str(path), "wb") as file,
            pq.ParquetWriter(file, batches.schema, store_schema=False, write_batch_size=16_384, **encodings) as writer,
        ):
            for batch in batches:
                writer.write_batch(batch)
                count += len(batch)
    except OSError as error:
        raise _cause(error, path) from None
    return count


def _cause(error: OSError, path: Path) -> Exception:
    """Arrow passes on only the text of DuckDB's errors, which may quote a row."""
    kind = str(error).partition(":")[0]
    if error.errno or kind in {"IO Error", "Out of Memory Error"}:
        return Unavailable(f"{path} could not be written. {str(error).splitlines()[0]}")
    return duckdb.InvalidInputException(kind) if kind == "Invalid Input Error" else duckdb.Error(kind)
