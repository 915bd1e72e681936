"""Any table whose columns the spec maps onto a canonical one."""

from campusgate.errors import BadInput
from campusgate.sources.formats import Format, read_before
from campusgate.sources.loader import Loader
from campusgate.sources.people import OFTEN, find_people
from campusgate.sources.reader import Export, readable
from campusgate.sources.tracing import headers_in
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES


def read(loader: Loader) -> None:
    """Load a plain table into the canonical table that its source names."""
    source = loader.source
    if source.table is None:
        raise BadInput(f"sources: say which `table` {loader.file.name} fills; choose from {', '.join(TABLES)}")
    export = loader.open()
    for name in source.ignore:
        export.header(name)
    columns = loader.declared(export) | loader.attributes(export, export.columns)
    for name in TABLES[source.table].types:
        # `Student ID` is student_id.
        if not sql.find_column(name, columns) and (header := export.find(name)) in columns:
            columns[name] = columns.pop(header)
    if source.table == "activity" and (event := sql.find_column("event_id", source.columns)):
        columns["_event"] = columns.pop(event)
    numbered = source.table == "students" and not sql.find_column("student_id", columns)
    if numbered:
        if not (source.columns or source.ignore):
            with readable(export.path):
                export.require_header(loader.connection)
        columns["student_id"] = "''"
        loader.contents.marks.append("numbered")
    if source.table == "students" and (source.one_row_per_student or source.ignore):
        _refuse_hidden_repeats(loader, export, numbered)
    loader.load(export, source.table, columns)
    if source.table == "activity":
        _keep_ids_of_a_log(loader, export, columns)


def _keep_ids_of_a_log(loader: Loader, export: Export, columns: dict[str, str]) -> None:
    """A snapshot's activity is too long to search for ids, so its further columns count as unread."""
    own = [*TABLES["activity"].types, "_event"]
    canonical = {found: cell for name, cell in columns.items() if (found := sql.find_column(name, own))}
    read = headers_in(" ".join(canonical.values()), export)
    loader.keep_ids(export, canonical["student_id"], [header for header in export.columns if header not in read])


def _refuse_hidden_repeats(loader: Loader, export: Export, numbered: bool) -> None:
    """The gates see only what is loaded, so a source must not declare or ignore away that students come again."""
    source = loader.source
    with readable(export.path):
        person = find_people(loader.connection, export.relation, export.columns).repeating(one_row_per_student=True)
    if person is None:
        return
    ignored = person.column in map(export.header, source.ignore)
    if numbered:
        hidden = ignored or source.one_row_per_student
    else:  # The ids that the source names may be those of rows.
        hidden = ignored and person.proven and person.rows_each >= OFTEN
    if hidden:
        raise BadInput(
            f"{export.path}: {person.column!r} names students and repeats, so its rows are not students. In place of "
            f"ignoring it or saying `one_row_per_student`, write `columns: {{student_id: {person.column}}}`."
        )


FORMAT = Format("A plain table", read, immutable=True, revision=2, is_outdated=read_before(2))
