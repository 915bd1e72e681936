"""Reads the fields of a form that was sent, trusting none of them."""

from collections.abc import Mapping

from campusgate.errors import BadInput
from campusgate.ledger.text import require_text
from campusgate.releases.asking.questions import FormQuestion

Answers = Mapping[str, list[str]]  # by the name of the form's field

MOST_CHARACTERS = 2000


def typed(answers: Answers, name: str) -> str:
    """The text of one field; empty if it was not sent. Raises `BadInput` if it is too long, or is not text."""
    text = next(iter(answers.get(name, [])), "").strip()
    require_text(text, "An answer")
    if len(text) > MOST_CHARACTERS:
        raise BadInput(f"An answer may have {MOST_CHARACTERS:,} characters. Shorten it.")
    return text


def picked(question: FormQuestion, answers: Answers) -> list[str]:
    """The values that were chosen from a question's list. Raises `BadInput` for any that it does not offer."""
    values = list(dict.fromkeys(filter(None, answers.get(question.key, []))))
    if not set(values) <= set(question.choices) or (len(values) > 1 and not question.several):
        raise BadInput(f"“{question.label}”: choose from the list.")
    if question.required and not values:
        raise BadInput(f"“{question.label}” needs an answer.")
    return values
