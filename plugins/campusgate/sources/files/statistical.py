"""The data files of SPSS, Stata and SAS."""

import math
from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyreadstat

from campusgate.characters import normalised_cell
from campusgate.errors import BadInput
from campusgate.sources.files import layout
from campusgate.sources.files.export import Export, File, ReadOptions, unreadable
from campusgate.warehouse import sql

SINGLE_PRECISION = "float"  # Stata's default type, in which 3.7 is stored as 3.700000047683716


def open_statistical(connection: sql.Connection, file: File, path: Path, package: str, reading: ReadOptions) -> Export:
    """The file as a table of text. A labelled value reads as its label, and a declared missing value is empty.

    `package` names pyreadstat's reader, and `path` holds the file's bytes.
    """
    read = getattr(pyreadstat, f"read_{package}")
    encoding = {"encoding": reading.encoding.replace("_", "-")} if reading.encoding and package != "por" else {}
    try:
        columns, about = read(str(path), output_format="dict", **encoding)
    except UnicodeError:
        raise BadInput(
            f"{file}: its text is not in the encoding that it states. Give its source an `encoding`."
        ) from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError):
        raise unreadable(file) from None
    if not columns:
        raise unreadable(file)
    cells = []
    for name, values in columns.items():
        labels = about.variable_value_labels.get(name, {})
        is_single = about.readstat_variable_types.get(name) == SINGLE_PRECISION
        cells.append(pa.array([_text(value, labels, is_single) for value in values], pa.string()))
    header = layout.column_names(file, list(columns), reading)
    relation = f"statistical_{uuid4().hex}"
    connection.register(relation, pa.table(cells, names=header))
    return Export(file.place, relation, header)


def _text(value: object, labels: Mapping[object, str], is_single: bool) -> str | None:
    value = labels.get(value) or value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float):
        if value.is_integer():
            return str(int(value))
        return f"{value:.7g}" if is_single else str(value)
    return normalised_cell(str(value)) or None
