"""What the spec's `where`, the steward's labels and the measures' definitions add to a data sheet and a report."""

import json
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from campusgate.config.dataset import ColumnDescription, Coverage
from campusgate.config.model import fold
from campusgate.gates.context import ReleaseContext
from campusgate.measures.wording import definition
from campusgate.releases.query_text import without_values
from campusgate.warehouse import sql
from campusgate.warehouse.snapshot import ALIASES

if TYPE_CHECKING:
    from campusgate.releases.building.drafts import Draft


def described(draft: "Draft", context: ReleaseContext) -> "Draft":
    """The draft with the steward's words before each column's meaning, and notes on its `where` and its measures."""
    meanings = {name: ". ".join([*stewards_words(context, name), meaning]) for name, meaning in draft.meanings.items()}
    definitions = definitions_used(context)
    for name in meanings:
        if sql.find_column(name, definitions):  # No export holds a measure.
            meanings[name] = meanings[name].replace("As in the exports", "As the measure is defined above")
    return replace(draft, meanings=meanings, notes=[*_population(context), *draft.notes, *_measure_notes(definitions)])


def _measure_notes(definitions: dict[str, str]) -> list[str]:
    """A note for each measure, and one for all the columns of a weekly one."""
    alike: dict[tuple[str, str], list[str]] = {}
    for name, words in definitions.items():
        stem, _, week = name.rpartition("_week_")
        key = (stem, words.replace(f" in week {week} ", " in that week ")) if stem else (name, words)
        alike.setdefault(key, []).append(name)
    return [
        f"The measures `{first}` to `{rest[-1]}`: {words}" if rest else f"The measure `{first}`: {definitions[first]}"
        for (_, words), (first, *rest) in alike.items()
    ]


def _population(context: ReleaseContext) -> list[str]:
    """Without this, the figures of one programme would read as the institution's."""
    conditions = context.spec.release.where_in_words()
    return [f"This release covers only the rows where {'; '.join(conditions)}."] if conditions else []


def stewards_words(context: ReleaseContext, column: str) -> list[str]:
    """The label and the description that the release's dataset gives a column, without their full stops."""
    dataset = context.spec.dataset_under(context.policy)
    said = dataset.described(column) if dataset else ColumnDescription()
    return [words.rstrip(".") for words in (said.label, said.description) if words]


def definitions_used(context: ReleaseContext) -> dict[str, str]:
    """The definition of each measure that the spec's `release` names, and of those that they are made from."""
    measures = context.spec.measures_under(context.policy)
    dataset = context.spec.dataset_under(context.policy)
    coverage = dataset.coverage if dataset else Coverage()
    stated = json.dumps(context.spec.release.model_dump(mode="json", exclude_unset=True), ensure_ascii=False)
    named = set(map(fold, re.findall(r"\w+", stated)))
    used = {}
    for name, measure in reversed(measures.items()):
        if fold(name) in named:
            named |= set(map(fold, measure.inputs))
            shown = shown_sql(measure.sql, context) if measure.sql else None
            used[name] = definition(measure.model_copy(update={"sql": shown}), coverage)
    return dict(reversed(used.items()))


def shown_sql(query: str, context: ReleaseContext) -> str:
    """`query` without the values that might name a student, such as any id by which the exports know one."""
    aliases = sql.parquet([context.snapshot.folder / ALIASES])
    with sql.connect() as connection:
        found = connection.execute(f"SELECT alias FROM {aliases} WHERE contains({sql.text(query)}, alias)").fetchall()
    return without_values(query, {alias for (alias,) in found})
