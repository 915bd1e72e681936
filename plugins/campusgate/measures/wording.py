"""Each measure's definition in words, for data sheets and reports."""

from campusgate.config.dataset import Coverage
from campusgate.config.measure import Measure

NOT_FOLLOWED = "It is empty for students whom the exports do not follow for that long, whatever became of them."
NOT_COVERED = "It is empty where the class's records do not cover those weeks."


def definition(measure: Measure, coverage: Coverage) -> str:
    """What a measure holds, and who has no value, in whole sentences."""
    if measure.sql:
        return f"Worked out by the steward's rule `{measure.sql}`. If that gives yes or no, yes is 1."
    if measure.activity:
        return _of_activity(measure)
    if measure.assessments:
        return _of_assessments(measure)
    if measure.first or measure.last:
        return f"The student's {measure.first or measure.last} in their {measure.kind} term in the exports."
    words = _of_progress(measure)
    if measure.counts_from_entry and not coverage.begins_with_entrants:
        words += " Students who were already enrolled when the exports begin are not entrants, and have no value."
    return words


def _of_progress(measure: Measure) -> str:
    if measure.entry == "year":
        return "The calendar year of the student's first term."
    if measure.entry:
        return "The student's first term."
    if measure.graduated_within:
        return (
            f"1 if the student took a degree within {_years(measure.graduated_within)} of the start of their first "
            f"term, and 0 if not. {NOT_FOLLOWED}"
        )
    if measure.retained_after:
        return (
            f"1 if the student was enrolled {_years(measure.retained_after)} after their first term, or had graduated "
            f"by then, and 0 if not. {NOT_FOLLOWED}"
        )
    what = f"The sum of the student's {measure.total}" if measure.total else f"The credits {measure.credits}"
    if measure.within_years:
        return f"{what} within {_years(measure.within_years)} of entry. {NOT_FOLLOWED}"
    return f"{what} over all terms in the exports."


def _of_activity(measure: Measure) -> str:
    types = measure.activity or []
    counted = "The count of all events" if "all" in types else f"The count of {' and '.join(types)} events"
    if measure.weeks is None:
        return f"{counted} in the course. It is empty where the class has no log."
    first, last = measure.weeks
    weeks = f"week {first}" if first == last else f"weeks {first} to {last}"
    return (
        f"{counted} in {weeks} of the course. Where the log has only times, week 1 begins when the class's students "
        f"began to appear. {NOT_COVERED}"
    )


def _of_assessments(measure: Measure) -> str:
    what = "number" if measure.assessments == "count" else f"{measure.assessments} score"
    words = f"The {what} of the assessments that the student handed in"
    ending = ", unweighted." if measure.assessments == "mean" else "."
    if measure.until_week:
        return f"{words} by the end of week {measure.until_week}{ending} {NOT_COVERED}"
    return words + ending


def _years(count: int) -> str:
    return "1 year" if count == 1 else f"{count} years"
