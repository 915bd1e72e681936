"""This kind's part of the request form."""

from campusgate.measures.catalogue import OfferedColumn
from campusgate.releases.asking.questions import FormQuestion, KindForm, choices, file_format, for_each_table


def _questions(columns: list[OfferedColumn]) -> list[FormQuestion]:
    attributes = choices(column for column in columns if column.role != "outcome")
    outcomes = choices(column for column in columns if column.role == "outcome")
    return [
        FormQuestion("quasi_identifiers", "Columns that describe students", attributes, required=True),
        FormQuestion("sensitive", "Their results", outcomes),
        FormQuestion("fit_to_earlier", "Fitting to earlier releases", {"true": "Blur further"}, several=False),
        file_format(),
    ]


FORM = KindForm(
    title="Real rows, made less exact",
    description="Real students without their ids. Values are grouped until several students share each row.",
    variants=lambda offer: for_each_table(offer, ("students", "student_terms", "enrollments", "activity"), _questions),
    analyses="What will the recipient work out from them? (optional)",
)
