"""Makes the changes that remedies ask for in a filled-in form.

They are read from the remedies' own words, which the requester may see, so no edit can tell what a gate found.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from campusgate.config import remedies as wording
from campusgate.config.model import fold
from campusgate.measures.catalogue import OfferedColumn
from campusgate.releases.asking.answers import Answers
from campusgate.releases.asking.form import WHICH_STUDENTS, RequestForm
from campusgate.warehouse.sql import find_column

MOST_COUNTED_BY = 3  # With more columns, most of a table's cells would be hidden.


@dataclass(frozen=True)
class Edited:
    """A form, its answers, and a sentence for each change that was made to them."""

    form: RequestForm
    answers: Answers
    changes: tuple[str, ...] = ()

    def with_answers(self, answers: Answers, change: str) -> "Edited":
        """The same form with these `answers` replaced."""
        return Edited(self.form, {**self.answers, **answers}, (*self.changes, change))

    @property
    def is_complete(self) -> bool:
        """Whether the form could be sent as it is."""
        return self.form.options(self.answers) is not None


def follow(remedies: Iterable[str], form: RequestForm, answers: Answers, figures: Mapping[str, RequestForm]) -> Edited:
    """The form as `remedies` would have it. `figures` holds the forms, by kind, that offer figures of the same rows.

    A remedy may offer several ways. A change within the kind is the least, so another kind is taken only without one.
    """
    edited = Edited(form, answers)
    other_kinds = []
    for remedy in remedies:
        changed = _within_kind(edited, remedy)
        # An earlier remedy may have made this one's change already, so that is tried on the request as it was.
        if changed.is_complete and _within_kind(Edited(form, answers), remedy).changes:
            edited = changed
        else:
            other_kinds += [value for key, value in wording.settings_in(remedy) if key == "kind" and value in figures]
    if other_kinds and (changed := _as_figures(edited, figures[other_kinds[0]])).is_complete:
        return changed
    return edited


def _within_kind(edited: Edited, remedy: str) -> Edited:
    for column in wording.left_out_in(remedy):
        edited = _without_column(edited, column)
    for column in wording.conditions_removed_in(remedy):
        edited = _without_condition(edited, column)
    for key, value in wording.settings_in(remedy):
        edited = _with_setting(edited, key, value)
    return edited


def _without_column(edited: Edited, column: str) -> Edited:
    for question in edited.form.questions:
        ticked = edited.answers.get(question.key, [])
        if value := find_column(column, ticked):
            change = f"“{question.choices[value]}” is no longer under “{question.label}”."
            edited = edited.with_answers({question.key: [other for other in ticked if other != value]}, change)
    return edited


def _without_condition(edited: Edited, column: str) -> Edited:
    for condition in edited.form.conditions:
        if fold(condition.column.name) == fold(column) and condition.is_answered(edited.answers):
            change = f"The condition on “{condition.label}” is no longer under “{WHICH_STUDENTS}”"
            edited = edited.with_answers({field: [] for field in condition.fields}, change)
    return edited


def _with_setting(edited: Edited, key: str, value: str) -> Edited:
    for question in edited.form.variant.questions:
        if question.key == key and value in question.choices and edited.answers.get(key) != [value]:
            edited = edited.with_answers({key: [value]}, f"“{question.label}” is now “{question.choices[value]}”.")
    return edited


def _as_figures(edited: Edited, figures: RequestForm) -> Edited:
    """The analyses that were declared, or else a table of the columns that were asked for."""
    # Conditions, analyses, the format and the purpose have the same fields in every kind's form.
    change = f"The kind of answer is now “{figures.about.title}”, in place of “{edited.form.about.title}”."
    changed = replace(edited, form=figures).with_answers({}, change)
    if changed.is_complete:
        return changed
    lists = [question for question in edited.form.variant.questions if question.several]
    ticked = {value for question in lists for value in edited.answers.get(question.key, [])}
    table = _table_of([column for column in figures.variant.columns if column.name in ticked])
    answers = {}
    parts = []
    for question in figures.tables[0]:
        if names := table.get(question.key.partition(".")[2]):
            answers[question.key] = names
            parts.append(f"{question.label.lower()} " + " and ".join(f"“{question.choices[name]}”" for name in names))
    return changed.with_answers(answers, f"Its table will {', '.join(parts)}.")


def _table_of(columns: list[OfferedColumn]) -> dict[str, list[str]]:
    """The columns that each of a table's lists takes. One with many values of text suits none."""
    by = [column.name for column in columns if column.common_values and column.role != "outcome"][:MOST_COUNTED_BY]
    measured = [column for column in columns if column.name not in by]
    return {
        "by": by,
        "rate": [column.name for column in measured if column.type == "yes or no"],
        "mean": [column.name for column in measured if column.type == "number"],
    }
