"""Learns a schema. It sees the students only through domain selection, which makes a private schema private."""

import pandas as pd

from campusgate.config.model import fold
from campusgate.errors import BadInput
from campusgate.synthesis import catalogue, grades, tails
from campusgate.synthesis.course_groups import group_courses, with_common_places
from campusgate.synthesis.domain_selection import CandidateLists, DomainSelection, student_values
from campusgate.synthesis.histories import Histories
from campusgate.synthesis.pathways import pooled_course
from campusgate.synthesis.schema import POOLED, Course, Rule, Schema, Variable
from campusgate.synthesis.settings import SynthesisSettings
from campusgate.synthesis.variables import held_values, is_unlisted, variable_from, with_pool, without_strays

MAX_COURSES = {"logistic": 5000, "tables": 300}
MAX_LOAD = 16
PROGRAMME_NAMES = {"programme", "program", "major"}
END_OF_TERM_NAMES = {"standing", "status", "outcome"}


def learn_schema(histories: Histories, terms: int, options: SynthesisSettings, selection: DomainSelection) -> Schema:
    """`histories` count their terms from entry."""
    tables = {
        name: histories.students if name in histories.students else histories.student_terms
        for name in options.attributes
    }
    tables["grade"] = histories.enrollments
    programme = next((name for name in tables if fold(name) in PROGRAMME_NAMES), None)
    programme = options.spelled(options.programme) if options.programme else programme
    variables = _variables(tables, options, selection, programme)
    holders = _named_courses(histories, options, selection)
    names = list(holders.index)

    lists = _course_details(histories, names) | grades.declared_facts(histories.enrollments, variables["grade"])
    for name in options.attributes:
        rare = tables[name]["student_id"][is_unlisted(variables[name], tables[name][name])]
        lists[f"rare {name}"] = student_values(rare, pd.Series(POOLED, index=rare.index))
    details = selection.common("details", lists)
    variables |= _with_hidden_tails(variables, tables, options, selection)
    variables |= {name: with_pool(variables[name]) for name in options.attributes if len(details[f"rare {name}"])}

    courses = catalogue.describe(names, histories.courses, options.mathematics)
    courses += [Course(name=name, subject=POOLED, pooled=True) for name in details["pools"].index if name not in names]
    if options.model == "tables" and "credits" in histories.enrollments:
        credits = histories.enrollments.groupby("course")["credits"].median().dropna()
        courses = [course.model_copy(update={"credits": float(credits.get(course.name, 3))}) for course in courses]
    loads = [int(load) for load in details["loads"].index]
    max_load = min(max([*loads, 1]), len(courses))
    groups = group_courses(courses, holders, max_load) if options.model == "logistic" else []
    if groups and options.epsilon is None:
        groups = with_common_places(groups, courses, histories.enrollments, selection)
    termly = [name for name in options.attributes if tables[name] is histories.student_terms]
    exit = _exit_column(options, termly)
    at_end = [name == exit or variables[name].numeric or fold(name) in END_OF_TERM_NAMES for name in termly]
    return Schema(
        terms=terms,
        fixed=[variables[name] for name in options.attributes if name not in termly],
        termly=[variables[name] for name in termly],
        results=[at for at in range(len(termly)) if at_end[at]],
        courses=courses,
        groups=groups,
        grade=variables["grade"],
        grades=grades.meanings(variables["grade"], details),
        min_load=min([*loads, 1, max_load]),
        max_load=max_load,
        programme=termly.index(programme) if programme in termly else None,
        exit=termly.index(exit) if exit else None,
        exit_levels=_levels(variables[exit], options.exit.values) if exit and options.exit else [],
        readiness=_rules(options, variables, courses),
    )


def _variables(
    tables: dict[str, pd.DataFrame], options: SynthesisSettings, selection: DomainSelection, programme: str | None
) -> dict[str, Variable]:
    public = {options.spelled(name): values for name, values in options.public.values.items()}
    held = {name: held_values(rows["student_id"], rows[name]) for name, rows in tables.items() if name not in public}
    common = selection.common("values", held) | {
        name: pd.Series(1.0, index=sorted(set(values))) for name, values in public.items()
    }
    return {name: variable_from(name, common[name], codes=name == programme) for name in tables}


def _with_hidden_tails(
    variables: dict[str, Variable],
    tables: dict[str, pd.DataFrame],
    options: SynthesisSettings,
    selection: DomainSelection,
) -> dict[str, Variable]:
    """The numeric attributes whose values were chosen privately, which names only the commonest, with their tails."""
    public = {options.spelled(name) for name in options.public.values}
    names = [name for name in options.attributes if variables[name].numeric and name not in public]
    if options.epsilon is None or not names:
        return {}
    named = {name: without_strays(variables[name]) for name in names}
    held = [tails.stretches_held(named[name], tables[name]["student_id"], tables[name][name]) for name in names]
    counts, deviation = selection.histograms("tails", held, tails.CELLS)
    return {name: tails.with_tails(named[name], own, deviation) for name, own in zip(names, counts, strict=True)}


def _named_courses(histories: Histories, options: SynthesisSettings, selection: DomainSelection) -> pd.Series:
    """The courses that may be named, sorted, with a weight that grows with their students."""
    most = MAX_COURSES[options.model]
    if options.public.catalogue:
        if not 0 < len(histories.courses) <= most:
            raise BadInput(f"release.public.catalogue: this needs a `courses` table of 1 to {most:,} courses.")
        return pd.Series(1.0, index=sorted(histories.courses["course"]))
    taken = histories.enrollments
    common = selection.common("courses", {"courses": student_values(taken["student_id"], taken["course"])})["courses"]
    return common.nlargest(most).sort_index()


def _course_details(histories: Histories, names: list[str]) -> CandidateLists:
    """How many courses a term can hold, and how many rare ones."""
    key = ["student_id", "term"]
    taken = histories.enrollments
    rare = taken[~taken["course"].isin(names)]
    terms = pd.MultiIndex.from_frame(histories.attendance.drop_duplicates())
    loads = taken.groupby(key).size().reindex(terms, fill_value=0).groupby(level=0).agg(["min", "max"])
    extremes = pd.concat([loads["max"].clip(upper=MAX_LOAD), loads["min"][loads["min"] == 0]])
    return {
        "pools": student_values(
            rare["student_id"], rare.groupby(key).cumcount().clip(upper=MAX_LOAD).map(pooled_course)
        ),
        "loads": student_values(extremes.index.to_series(), extremes),
    }


def _exit_column(options: SynthesisSettings, termly: list[str]) -> str | None:
    column = options.spelled(options.exit.column) if options.exit else None
    if column and column not in termly:
        raise BadInput(f"release.exit: {column!r} must be a column of student_terms, to say in which term it happened.")
    return column


def _levels(variable: Variable, values: list[str]) -> list[int]:
    wanted = {value.casefold() for value in values}
    return [level for value, level in zip(variable.values, variable.levels, strict=True) if value.casefold() in wanted]


def _rules(options: SynthesisSettings, variables: dict[str, Variable], courses: list[Course]) -> list[Rule]:
    claimed = {subject.casefold() for rule in options.readiness.values() for subject in rule.subjects}
    rules = []
    for name, rule in options.readiness.items():
        variable = variables[options.spelled(name)]
        own = {subject.casefold() for subject in rule.subjects}
        subjects = own or {course.subject.casefold() for course in courses} - claimed
        bears_on = [at for at, course in enumerate(courses) if course.subject.casefold() in subjects]
        named = [at for at, course in enumerate(courses) if course.name in rule.satisfied_by]
        for ready in _levels(variable, [rule.ready]):
            satisfied_by = named if rule.satisfied_by else bears_on
            rules.append(Rule(attribute=variable.name, ready=ready, satisfied_by=satisfied_by, bears_on=bears_on))
    return rules
