"""The part of a report that says where each outgoing, protected and outcome column came from."""

from campusgate.config import Source
from campusgate.config.model import fold
from campusgate.gates.candidate import CODE, Contents
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.origins import GRADED, Origin, behind, origins_of
from campusgate.releases.descriptions import definitions_used, shown_sql, stewards_words
from campusgate.reports.blocks import Table
from campusgate.sources.formats import format_of
from campusgate.warehouse import sql

MOST_NAMED = 4  # files for one column, or columns in one row


def origins_table(context: ReleaseContext, contents: Contents | None) -> Table:
    """A row for the student's id, each protected attribute and outcome that the exports have, and what would leave."""
    origins = origins_of(context)
    definitions = definitions_used(context)
    files = contents.files if contents else []
    outgoing = list(dict.fromkeys(column.name for file in files for column in file.columns))
    roles = {"student_id": ["who the student is"]}
    for role, names in (
        ("protected", context.spec.protected_under(context.policy)),
        ("equity group", context.policy.equity),
        ("outcome", context.policy.outcomes),
    ):
        for name in names:
            if role == "protected" or _sources_of(name, origins):
                roles.setdefault(sql.find_column(name, roles) or name, [role])
    for name in definitions:
        roles.setdefault(sql.find_column(name, roles) or name, []).append("measure")
    agreement = context.policy.agreement_named(context.spec.release.agreement_name)
    drawn = {CODE} if agreement and agreement.identified else {CODE, "student_id"}
    made = []
    for name in outgoing:
        if name not in drawn and (_sources_of(name, origins) or sql.find_column(name, definitions)):
            roles.setdefault(sql.find_column(name, roles) or name, []).append("leaves")
        else:
            made.append(name)
    rows = [[name, ", ".join(role), _from(context, name, origins, definitions)] for name, role in roles.items()]
    return Table(
        title="Where each column came from", header=["Column", "Role", "From"], rows=rows + _made(made, origins)
    )


def queries_of(context: ReleaseContext) -> list[tuple[str, str]]:
    """A title and the text of each of the spec's queries, without the values that might name a student."""
    return [
        (f"The query for {source.table}, on {source.connection}", shown_sql(source.query, context))
        for source in context.spec.sources
        if source.query
    ]


def _from(context: ReleaseContext, name: str, origins: list[Origin], definitions: dict[str, str]) -> str:
    """The steward's words for a column, its definition if it is a measure, and the exports behind it."""
    sentences = stewards_words(context, name)
    if measure := sql.find_column(name, definitions):
        sentences.append(definitions[measure].removesuffix("."))
    if sources := _sources_of(name, origins):
        sentences.append(f"From {sources}" if sentences else sources)
    elif not measure:
        is_measure = sql.find_column(name, context.spec.measures_under(context.policy))
        sentences.append("A measure that this release does not use" if is_measure else "Not in the exports")
    return ". ".join(sentences)


def _sources_of(name: str, origins: list[Origin]) -> str:
    described = [_described(origin) for origin in behind(name, origins)]
    if fold(name) in GRADED:
        for origin in [*behind("grade", origins), *behind("score", origins)]:
            if scale := _scale_of(origin.source):
                described.append(f"{_described(origin)}, read by {scale}")
    return _listed(list(dict.fromkeys(described)), "; ")


def _scale_of(source: Source) -> str:
    """What gives a source's grades their meaning, in words, or nothing."""
    own = source.grades.model_dump(exclude_defaults=True) if source.grades else {}
    preset = own.pop("preset", format_of(source).grades)
    parts = [f"the scale {preset}"] if preset else []
    for key, value in own.items():
        parts.append(f"{key}: {value:g}" if isinstance(value, float) else f"{key}: {_listed(list(value), ', ')}")
    return " and ".join(parts)


def _described(origin: Origin) -> str:
    headers = " and ".join(f"“{header}”" for header in origin.headers)
    if origin.computed:
        text = f"{origin.place}, computed from {headers or 'a constant'}"
    elif headers:
        text = f"{origin.place}, {'column' if origin.source.query else 'header'} {headers}"
    elif origin.source.format in {"table", "sql"}:
        text = f"{origin.place}, which has no such header, so it is filled in"
    else:
        text = f"{origin.place}, as the format {origin.source.format} reads it"
    if origin.column == "student_id" and origin.source.ids:
        ids = origin.source.ids
        text += f", mapped from “{ids.own}” to “{ids.shared}” in {ids.path.name}"
    return text


def _made(names: list[str], origins: list[Origin]) -> list[list[str]]:
    """Rows for the outgoing columns that no export has under that name."""
    rows = [[name, "leaves", "Drawn at random"] for name in names if name in {CODE, "student_id"}]
    if derived := [name for name in names if name not in {CODE, "student_id"}]:
        activity = [origin for origin in origins if origin.export.table == "activity"]
        places = _listed(list(dict.fromkeys(origin.place for origin in activity or origins)), ", ")
        mapped = dict.fromkeys(f"{origin.column} from {_described(origin)}" for origin in activity if origin.chosen)
        rows.append([_listed(derived, ", "), "leaves", "; ".join([f"Worked out from {places}", *mapped])])
    return rows


def _listed(items: list[str], separator: str) -> str:
    rest = [f"and {len(items) - MOST_NAMED:,} more"] if len(items) > MOST_NAMED else []
    return separator.join([*items[:MOST_NAMED], *rest])
