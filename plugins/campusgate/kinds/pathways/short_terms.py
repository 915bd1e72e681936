"""Which terms a pathway does not count. A student who takes the summer off has not stopped out."""

import re
from fnmatch import fnmatchcase

import pandas as pd

from campusgate.errors import BadInput
from campusgate.gates.context import ReleaseContext
from campusgate.kinds.pathways.options import PathwaysOptions
from campusgate.sources.joining.term_codes import SPELLINGS
from campusgate.warehouse.selection import where_clause
from campusgate.warehouse.terms import ordered_terms

SHORT_SHARE = 0.6  # of the students in the main terms on either side, below which a term is a short one
NEARBY = 4  # terms within which a main one lies, since a summer may have several sessions
SUMMERS = {*SPELLINGS["Summer"], *SPELLINGS["Summer II"]}


def skipped_terms(context: ReleaseContext) -> list[str]:
    """The terms that `skip_terms` names, or without that key the short ones, earliest first."""
    options = context.options(PathwaysOptions)
    order = context.spec.term_order
    with context.connect() as connection:
        terms = ordered_terms(connection, order)
        if options.skip_terms is not None:
            return [term for term in terms if any(fnmatchcase(term, pattern) for pattern in options.skip_terms)]
        counted = connection.execute(
            f"""SELECT term, count(*)
            FROM (SELECT student_id, term FROM enrollments UNION SELECT student_id, term FROM student_terms)
            WHERE student_id IN (
                SELECT student_id FROM students WHERE {where_clause(connection, "students", options.where, order)}
            ) GROUP BY term"""
        ).fetchall()
    sizes = pd.Series(dict(counted), index=terms, dtype=float)
    sizes = sizes[sizes >= context.limits.k]
    seasons = short_seasons(sizes)
    short = [term for term in terms if _season(term) in seasons]
    if options.epsilon is None:
        return short
    # Under `epsilon`, one student must not be able to decide whether a whole term is read, so only the codes may.
    summers = [term for term in terms if _is_named_summer(term)]
    if doubtful := [term for term in sizes.index if (term in short) != (term in summers)]:
        raise BadInput(
            "release.skip_terms: with `epsilon`, only their codes may tell which terms are short ones such as summers, "
            f"and the number of students says otherwise of {', '.join(doubtful[:6])}. List the terms that do not count "
            "under `skip_terms`, or give it [] to count all."
        )
    return summers


def short_seasons(sizes: pd.Series) -> set[str]:
    """The seasons that most students miss. `sizes` has the students of each term, earliest first.

    A first or last term may be small because a cohort grows or dwindles, so it tells only if its code says summer.
    """
    before = sizes.shift(1).rolling(NEARBY, min_periods=1).max()
    after = sizes[::-1].shift(1).rolling(NEARBY, min_periods=1).max()[::-1]
    sides = pd.concat([before, after], axis=1)
    tells = sides.notna().all(axis=1) | sizes.index.map(_is_named_summer).to_numpy(bool)
    shares = (sizes / sides.min(axis=1))[tells].groupby(_season).median()
    return set(shares.index[shares < SHORT_SHARE])


def _season(term: str) -> str:
    """What a term's code shares with the same term's in other years."""
    if re.fullmatch(r"\d{4}", term):  # as in PeopleSoft
        return term[-1]
    return re.sub(r"(19|20)\d\d|^\d\d(?=\D+$)|(?<=[A-Za-z])\d\d$", "", term, count=1)


def _is_named_summer(term: str) -> bool:
    return re.sub(r"[^a-z]", "", term.lower()) in SUMMERS
