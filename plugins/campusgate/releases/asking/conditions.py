"""Choosing students on the form: by ticking a column's values, typing them, or giving a range."""

import re
from dataclasses import dataclass
from functools import cached_property

from campusgate.config.release import Between, Condition
from campusgate.errors import BadInput
from campusgate.measures.catalogue import OfferedColumn
from campusgate.releases.asking.answers import Answers, picked, typed
from campusgate.releases.asking.questions import FormQuestion, label_of
from campusgate.warehouse.schema import YES


@dataclass(frozen=True)
class ConditionQuestion:
    """The form's fields for one column of a spec's `where`."""

    column: OfferedColumn

    @property
    def label(self) -> str:
        """What the form calls the column."""
        return label_of(self.column)

    @cached_property
    def listed(self) -> FormQuestion:
        """The values to tick. A value that few students have is not listed, since it may be one student's."""
        labels = {value: value for value in self.column.common_values}
        if self.column.type == "yes or no":
            labels = {value: "Yes" if value.lower() in YES else "No" for value in labels}
        return FormQuestion(self.field("listed"), f"{self.label} is one of", labels)

    @property
    def is_typed(self) -> bool:
        """Whether its values are typed, because they cannot be listed."""
        return not self.column.common_values and self.column.type in {"text", "yes or no"}

    @property
    def has_range(self) -> bool:
        """Whether its values have an order."""
        return self.column.type in {"number", "time"} or self.column.name == "term"

    @property
    def fields(self) -> list[str]:
        """The names of the fields that the form has for it."""
        parts = ["listed", *(["typed"] if self.is_typed else []), *(["from", "to"] if self.has_range else [])]
        return [self.field(part) for part in parts]

    def field(self, part: str) -> str:
        """The name of one of them."""
        return f"where.{part}.{self.column.name}"

    def is_answered(self, answers: Answers) -> bool:
        """Whether any of its fields is filled in."""
        return any(any(answers.get(field, [])) for field in self.fields)

    def chosen(self, answers: Answers) -> list[str] | dict[str, str]:
        """The condition as a spec writes it; empty if there is none."""
        lines = typed(answers, self.field("typed")).splitlines()
        values = [*picked(self.listed, answers), *filter(None, map(str.strip, lines))]
        ends = {end: text for end in ("from", "to") if (text := typed(answers, self.field(end)))}
        if values and ends:
            raise BadInput(f"Choose students by values of “{self.label}” or by a range of it, and not both.")
        # A spec compares any other bound as text, by which every age is below "thirty".
        if self.column.type == "number" and not all(re.fullmatch(r"-?\d*\.?\d+", end) for end in ends.values()):
            raise BadInput(f"The range of “{self.label}” needs numbers, written like 21 or 3.5.")
        return values or ends

    def answers(self, condition: Condition) -> dict[str, list[str]]:
        """The fields filled in from a spec's condition, as far as they can hold it."""
        if isinstance(condition, Between):
            ends = {self.field("from"): [condition.start or ""], self.field("to"): [condition.end or ""]}
            return ends if self.has_range else {}
        if self.is_typed:
            return {self.field("typed"): ["\n".join(condition)]}
        return {self.listed.key: [value for value in condition if value in self.listed.choices]}
