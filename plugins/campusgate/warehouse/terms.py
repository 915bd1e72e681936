"""The order of terms."""

import re
from collections.abc import Sequence

from campusgate.errors import BadInput
from campusgate.warehouse import sql


def ordered_terms(connection: sql.Connection, declared: Sequence[str], also: Sequence[str] = ()) -> list[str]:
    """The snapshot's terms and `also`, earliest first: as declared, or as their codes plainly tell."""
    rows = connection.execute("SELECT term FROM enrollments UNION SELECT term FROM student_terms").fetchall()
    terms = {term for (term,) in rows} | set(also)
    if declared:
        if missing := terms - set(declared):
            raise BadInput(f"term_order: add {', '.join(sorted(missing)[:10])}; it must list every term.")
        return list(dict.fromkeys(declared))
    if all(re.fullmatch(r"\d+", term) for term in terms):
        return sorted(terms, key=int)
    if all(re.fullmatch(r"\d{4}-\d [A-Za-z ]+", term) for term in terms):  # as a source's `terms` spells them
        return sorted(terms)
    # A year and then digits, or a month letter as in OULAD. Seasons do not sort by their spelling.
    if len(terms) == 1 or all(re.fullmatch(r"\d{4}([-/. ]\d\d?(-\d\d)?|[A-EG-L])", term) for term in terms):
        return sorted(terms, key=lambda term: [part.zfill(4) for part in re.findall(r"\d+|[A-Z]", term)])
    raise BadInput("The term codes do not tell their order. List them, earliest first, under `term_order` in the spec.")
