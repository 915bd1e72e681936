"""Turns a form's answers into a spec's `release`, and back. Only what the form lists can be chosen."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from campusgate.config.any_kind import options_of
from campusgate.config.release import ReleaseOptions
from campusgate.errors import BadInput
from campusgate.releases.asking.answers import Answers, picked
from campusgate.releases.asking.conditions import ConditionQuestion
from campusgate.releases.asking.questions import FormQuestion, KindForm, Offer, Variant, choices, kind_forms

TABLES = 3
WHICH_STUDENTS = "Which students?"
PLAIN_WORDS = {
    r"\b([Ww])iden the cohort": rf"\1iden “{WHICH_STUDENTS}”",
    r"\b(out of|from) the spec\b": r"\1 the request",
    r"^release\.where\.(\S+):": r"In the condition on \1,",
    r"^release\S*: ": "",
}


@dataclass(frozen=True)
class RequestForm:
    """The form for one dataset, recipient, kind and variant."""

    offer: Offer
    kind: str
    about: KindForm
    variant: Variant
    variants: list[Variant]

    @cached_property
    def tables(self) -> list[list[FormQuestion]]:
        """The questions about each table that can be declared."""
        columns = self.variant.columns
        flags = choices(column for column in columns if column.type == "yes or no")
        numbers = choices(column for column in columns if column.type == "number")
        return [
            [
                FormQuestion(f"table_{number}.by", "Count students by", choices(columns)),
                FormQuestion(f"table_{number}.rate", "With the rate of", flags),
                FormQuestion(f"table_{number}.mean", "With the average of", numbers),
                FormQuestion(f"table_{number}.median", "With the median of", numbers),
            ]
            for number in range(1, TABLES + 1)
            if self.about.analyses
        ]

    @cached_property
    def model(self) -> list[FormQuestion]:
        """The questions about a regression: its response and its terms."""
        # A formula quotes names with backticks, so it cannot hold a name that has one.
        columns = [column for column in self.variant.columns if "`" not in column.name]
        responses = choices(column for column in columns if column.type in {"yes or no", "number"})
        return [
            FormQuestion("response", "What to explain", responses, several=False),
            FormQuestion("terms", "What to explain it by", choices(columns)),
        ]

    @cached_property
    def questions(self) -> list[FormQuestion]:
        """Every list on the form but those of the conditions."""
        return [*self.variant.questions, *(question for table in self.tables for question in table), *self.model]

    @cached_property
    def conditions(self) -> list[ConditionQuestion]:
        """A way to choose students by each column."""
        return [ConditionQuestion(column) for column in self.variant.columns]

    def release(self, answers: Answers) -> dict[str, Any]:
        """A spec's `release` for these answers. Raises `BadInput` for any that the form does not offer."""
        release: dict[str, Any] = {"kind": self.kind, **self.variant.settings}
        for question in self.variant.questions:
            if values := picked(question, answers):
                *parents, key = question.key.split(".")
                section = release
                for parent in parents:
                    section = section.setdefault(parent, {})
                section[key] = values if question.several else values[0]
        if analyses := self._analyses(answers):
            release["analyses"] = analyses
        elif self.about.needs_analyses:
            raise BadInput("Choose the columns of a table, or of a regression.")
        where = {one.column.name: chosen for one in self.conditions if (chosen := one.chosen(answers))}
        offered = {field for one in self.conditions for field in one.fields}
        if any(name.startswith("where.") and name not in offered for name in answers):
            raise BadInput("A condition is about a column that is not offered. Check the conditions, and ask again.")
        if where:
            release["where"] = where
        return release

    def options(self, answers: Answers) -> ReleaseOptions | None:
        """What these answers ask for; None if the form could not be sent with them."""
        try:
            return options_of(self.kind).model_validate(self.release(answers))
        except (BadInput, ValidationError):
            return None

    def answers(self, options: ReleaseOptions) -> dict[str, list[str]]:
        """The form filled in as nearly like `options` as it can be."""
        stored = options.model_dump(mode="json")
        answers = {question.key: _stored_answer(stored, question.key) for question in self.variant.questions}
        tables = [analysis for analysis in options.analyses if not analysis.model]
        for questions, table in zip(self.tables, tables, strict=False):
            answers |= {question.key: getattr(table, question.key.partition(".")[2]) for question in questions}
        if formula := next((analysis.formula for analysis in options.analyses if analysis.model), None):
            answers["response"] = [formula.response.column]
            answers["terms"] = [column for column in formula.columns if column != formula.response.column]
        for condition in self.conditions:
            if chosen := options.where.get(condition.column.name):
                answers |= condition.answers(chosen)
        for question in self.questions:
            answers[question.key] = [value for value in answers.get(question.key, []) if value in question.choices]
        return answers

    def reworded(self, advice: str) -> str:
        """`advice` about a spec, with each `key` and `column` called what the form calls it."""
        labels = choices(self.variant.columns) | {question.key: question.label for question in self.variant.questions}
        labels |= {question.key.partition(".")[2]: question.label for table in self.tables for question in table}
        labels |= {"where": WHICH_STUDENTS} | ({"analyses": self.about.analyses} if self.about.analyses else {})
        labels |= {f"kind: {kind}": about.title for kind, about in kind_forms().items()}
        for one in self.variant.questions:
            labels |= {f"{one.key}: {value}": f"{one.label}: {label}" for value, label in one.choices.items()}
        for key, label in labels.items():
            advice = advice.replace(f"`{key}`", f"“{label}”").replace(f"'{key}'", f"“{label}”")
        for term, plain in PLAIN_WORDS.items():
            advice = re.sub(term, plain, advice)
        return advice

    def _analyses(self, answers: Answers) -> list[dict[str, Any]]:
        analyses: list[dict[str, Any]] = []
        if not self.about.analyses:
            return analyses
        for number, questions in enumerate(self.tables, start=1):
            table = {question.key.partition(".")[2]: picked(question, answers) for question in questions}
            if any(table.values()):
                analyses.append({"name": f"table_{number}"} | {key: names for key, names in table.items() if names})
        response, terms = (picked(question, answers) for question in self.model)
        if bool(response) != bool(terms):
            raise BadInput("A regression needs both what to explain and what to explain it by.")
        if set(response) & set(terms):
            raise BadInput("A regression cannot explain a column by itself. Untick it under “What to explain it by”.")
        if response:
            is_flag = any(column.name in response and column.type == "yes or no" for column in self.variant.columns)
            formula = f"`{response[0]}` ~ " + " + ".join(f"`{term}`" for term in terms)
            analyses.append({"name": "regression", "model": formula, "family": "logistic" if is_flag else "linear"})
        return analyses


def _stored_answer(stored: Any, key: str) -> list[str]:
    for step in key.split("."):
        stored = (stored or {}).get(step)
    if stored is True:
        return ["true"]
    values = stored if isinstance(stored, list) else [stored]
    # A mapping stands for its first key, which is the one that a spec may write in its place.
    return [str(next(iter(value.values())) if isinstance(value, dict) else value) for value in values if value]
