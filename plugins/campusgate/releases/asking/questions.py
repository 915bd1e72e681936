"""How a kind of release describes its part of the request form. Every answer is chosen from a list."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from campusgate import registry
from campusgate.config import Policy
from campusgate.config.model import fold
from campusgate.measures.catalogue import OfferedColumn, OfferedDataset

ROWS = {
    "students": "Students",
    "student_terms": "Students in each term",
    "enrollments": "Students in each course",
    "activity": "Online activity",
    "degrees": "Degrees",
    "assessments": "Assessments",
    "courses": "Courses",
}


@dataclass(frozen=True)
class FormQuestion:
    """One list on the form. `key` is where the answer goes under `release`, with dots between nested keys."""

    key: str
    label: str
    choices: Mapping[str, str]  # by value, what the form calls it
    several: bool = True
    required: bool = False


@dataclass(frozen=True)
class Offer:
    """What the policy offers one person: a dataset that they may ask for, and a recipient."""

    policy: Policy
    dataset: OfferedDataset
    recipient: str

    def has(self, table: str) -> bool:
        """Whether the dataset has rows in this canonical table."""
        return any(offered.name == table for offered in self.dataset.tables)

    def columns(self, table: str) -> list[OfferedColumn]:
        """The columns of a table and of its students, without those that identify a student."""
        found = {
            column.name: column
            for offered in self.dataset.tables
            if offered.name in {table, "students"}
            for column in offered.columns
            if column.role != "identifier" and fold(column.name) != "student_id"
        }
        return list(found.values())


@dataclass(frozen=True)
class Variant:
    """One shape of a kind's request, such as the table that it reads or the agreement that it rests on."""

    name: str
    label: str
    settings: Mapping[str, str]  # the keys of `release` that choosing it sets
    columns: Sequence[OfferedColumn]  # those by which students can be chosen, and which analyses can read
    questions: Sequence[FormQuestion] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class KindForm:
    """What `Kind.form` names. `variants` returns nothing where the kind does not suit the offer."""

    title: str
    description: str
    variants: Callable[[Offer], list[Variant]]
    analyses: str | None = None  # the heading above the tables and the model; None for a form without them
    needs_analyses: bool = False


def kind_forms() -> dict[str, KindForm]:
    """The form of each kind that has one, by the kind's name."""
    return {name: registry.resolve(kind.form) for name, kind in registry.kinds().items() if kind.form}


def choices(columns: Iterable[OfferedColumn]) -> dict[str, str]:
    """Columns as a question's choices."""
    return {column.name: label_of(column) for column in columns}


def label_of(column: OfferedColumn) -> str:
    """The steward's label, or else the column's name as words: `entry_year` is “Entry year”."""
    words = column.label.replace("_", " ") if column.label == column.name else column.label
    return words[:1].upper() + words[1:]


def for_each_table(
    offer: Offer, tables: Iterable[str], questions: Callable[[list[OfferedColumn]], list[FormQuestion]]
) -> list[Variant]:
    """A variant for each of `tables` that the dataset has. It sets `table`, and asks `questions` of its columns."""
    return [
        Variant(table, ROWS[table], {"table": table}, offer.columns(table), questions(offer.columns(table)))
        for table in tables
        if offer.has(table)
    ]


def file_format(**more: str) -> FormQuestion:
    """The question about the files' format, with any that the kind has besides CSV and Parquet."""
    return FormQuestion(
        "format", "File format", {"csv": "CSV", **more, "parquet": "Parquet"}, several=False, required=True
    )
