"""The students who asked to be left out."""

from pathlib import Path

from campusgate.errors import BadInput
from campusgate.sources.reader import open_export
from campusgate.warehouse import sql


def read_opt_outs(path: Path | None) -> list[str]:
    """The ids in a table with a `student_id` column, or in a plain list."""
    if path is None:
        return []
    if not path.is_file():
        raise BadInput(f"{path}: the policy's `opt_outs` file is missing. Nothing is released without it.")
    with sql.connect() as connection:
        export = open_export(connection, path)
        plain_list = len(export.columns) == 1 and not sql.find_column("student_id", export.columns)
        column = export.column(export.columns[0] if plain_list else "student_id")
        rows = connection.execute(f"SELECT trim({column}) FROM {export.relation} AS export").fetchall()
        if export.rejects and (line := sql.scalar(connection, f"SELECT min(line) FROM {export.rejects}")):
            raise BadInput(f"{path}, line {line}: not a row of this table. Mend it, or a student may be missed.")
    # A plain list may have no header, and a header taken for an id leaves nobody out.
    return sorted({student for (student,) in rows if student} | set(export.columns if plain_list else ()))
