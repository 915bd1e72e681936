"""What a person may ask for: the policy's datasets, with their columns' types and coverage, and no student's value."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import BaseModel, Field

from campusgate.config import Policy, load_policy
from campusgate.config.dataset import Dataset, Role
from campusgate.config.measure import by_column
from campusgate.config.roles import columns_by_role
from campusgate.errors import BadInput, Refused, Unavailable, withholding_values
from campusgate.measures import columns as measures
from campusgate.measures.calendar import read_term
from campusgate.measures.wording import definition
from campusgate.sources.ingest import ingest
from campusgate.sources.opt_outs import read_opt_outs
from campusgate.warehouse import sql
from campusgate.warehouse.schema import NO, TABLES, YES
from campusgate.workspace import Workspace

ColumnType = Literal["yes or no", "number", "text", "time"]
MOST_LISTED: dict[ColumnType, int] = {"yes or no": 10, "number": 12, "text": 60, "time": 0}


class OfferedColumn(BaseModel):
    """A column or a measure that a spec can name."""

    name: str
    label: str
    description: str
    type: ColumnType
    role: Role | None  # of several, the strictest
    is_measure: bool
    filled: float  # the share of rows with a value, to a whole percent
    common_values: list[str] = Field(default_factory=list, exclude=True)  # each held by k students; none if too many


class OfferedTable(BaseModel):
    """A canonical table that has rows."""

    name: str
    rows: int
    terms: tuple[str, str] | None  # the first and the last, where their codes show their order
    columns: list[OfferedColumn]


class OfferedDataset(BaseModel):
    """One dataset. If its exports cannot be read now, it has a `problem` and no tables."""

    name: str
    description: str
    tables: list[OfferedTable] = []
    problem: str | None = None


def datasets_for(login: str | None, workspace: Workspace | None = None) -> list[OfferedDataset]:
    """The datasets that the person with this name or login may ask for; with None, all of them.

    Exports that have changed are loaded, as they would be for a release. Unchanged ones are not read again.
    """
    workspace = workspace or Workspace()
    policy = load_policy(workspace)
    return [
        offered_dataset(name, policy, workspace)
        for name, dataset in policy.datasets.items()
        if login is None or policy.lets_ask(login, dataset)
    ]


def offered_dataset(name: str, policy: Policy, workspace: Workspace) -> OfferedDataset:
    """The tables and columns of the policy's dataset with this name, whoever asks."""
    dataset = policy.datasets[name]
    offered = OfferedDataset(name=name, description=dataset.description or "")
    try:
        with withholding_values():
            offered.tables = list(_tables(dataset, policy, workspace))
    except (BadInput, Refused, Unavailable) as error:
        offered.problem = str(error)
    return offered


def _tables(dataset: Dataset, policy: Policy, workspace: Workspace) -> Iterator[OfferedTable]:
    """A table of fewer than k rows is left out, since its coverage would describe single students."""
    snapshot = ingest(dataset.sources, workspace, policy.sources, tolerated=policy.limits.quarantined)
    definitions = measures.Definitions(by_column(dataset.measures), dataset.coverage, dataset.term_order)
    roles = columns_by_role(policy, dataset, definitions.measures)
    with measures.connect(snapshot, definitions, read_opt_outs(policy.opt_outs)) as connection:
        for table in TABLES:
            rows = sql.scalar(connection, f"SELECT count(*) FROM {table}")
            if rows >= policy.limits.k:
                columns = [
                    _column(name, kind, filled, dataset, definitions, roles)
                    for name, kind, filled in _profile(connection, table)
                ]
                for column in columns:
                    if "student_id" in TABLES[table].key and column.role != "identifier":
                        column.common_values = _common_values(connection, table, column, policy.limits.k)
                yield OfferedTable(name=table, rows=rows, terms=_terms(connection, table), columns=columns)


def _profile(connection: sql.Connection, table: str) -> Iterator[tuple[str, ColumnType, float]]:
    """The name, type and filled share of each column that has values."""
    relation = connection.sql(f"FROM {table}")
    for name, stored in zip(relation.columns, relation.types, strict=True):
        cell = sql.name(name)
        filled = sql.scalar(connection, f"SELECT count({cell}) / count(*) FROM {table}")
        if not filled:
            continue
        kind: ColumnType = "text"
        if stored.id == "timestamp":
            kind = "time"
        elif name not in TABLES[table].key:
            kind = _type_of_values(connection, table, cell)
        yield name, kind, round(filled, 2)


def _common_values(connection: sql.Connection, table: str, column: OfferedColumn, k: int) -> list[str]:
    most = MOST_LISTED[column.type]
    if column.name == "student_id" or not most:
        return []
    found = connection.execute(
        f"""SELECT value FROM (SELECT DISTINCT {sql.name(column.name)}::VARCHAR AS value, student_id FROM {table})
            WHERE value NOTNULL GROUP BY value HAVING count(*) >= {k}
            ORDER BY try_cast(value AS DOUBLE), value LIMIT {most + 1}"""
    ).fetchall()
    # A few common scores among thousands are no list to choose from.
    is_continuous = column.type == "number" and (
        sql.scalar(connection, f"SELECT count(DISTINCT {sql.name(column.name)}) FROM {table}") > 2 * most
    )
    return [] if len(found) > most or is_continuous else [value for (value,) in found]


def _type_of_values(connection: sql.Connection, table: str, cell: str) -> ColumnType:
    """A leading zero marks a code, which is text."""
    is_flag, is_number = sql.row(
        connection,
        f"""SELECT bool_and(lower(value) IN ({sql.texts([*YES, *NO])})),
                   bool_and(try_cast(value AS DOUBLE) NOTNULL AND NOT regexp_matches(value, '^0\\d'))
            FROM (SELECT own::VARCHAR AS value FROM (SELECT DISTINCT {cell} AS own FROM {table}) WHERE own NOTNULL)""",
    )
    if is_flag:
        return "yes or no"
    return "number" if is_number else "text"


def _column(
    name: str,
    kind: ColumnType,
    filled: float,
    dataset: Dataset,
    definitions: measures.Definitions,
    roles: Mapping[Role, list[str]],
) -> OfferedColumn:
    described = dataset.described(name)
    measure = definitions.measures.get(name)
    # The steward's SQL may name students, so it is not shown to everybody who may ask.
    defined = definition(measure, dataset.coverage) if measure and not measure.sql else ""
    return OfferedColumn(
        name=name,
        label=described.label or name,
        description=described.description or defined,
        type=kind,
        role=next((role for role, names in roles.items() if sql.find_column(name, names)), None),
        is_measure=measure is not None,
        filled=filled,
    )


def _terms(connection: sql.Connection, table: str) -> tuple[str, str] | None:
    if "term" not in TABLES[table].key:
        return None
    codes = [code for (code,) in connection.execute(f"SELECT DISTINCT term FROM {table}").fetchall()]
    placed = sorted((term.position, code) for code in codes if (term := read_term(code)))
    return (placed[0][1], placed[-1][1]) if len(placed) == len(codes) else None
