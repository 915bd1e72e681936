"""What grades mean: declared on the source, never guessed. `grade` itself stays as the source spells it."""

from campusgate.config.source import GradeScale
from campusgate.sources.joining.staging import Stage
from campusgate.warehouse import sql

LETTERS = {"A+": 4.0, "A": 4.0, "A-": 3.7, "B+": 3.3, "B": 3.0, "B-": 2.7, "C+": 2.3, "C": 2.0, "C-": 1.7}
LETTERS |= {"D+": 1.3, "D": 1.0, "D-": 0.7, "F": 0.0, "FN": 0.0, "FX": 0.0}
PASS_FAIL = GradeScale(
    passed=["P", "S", "CR", "S/P", "PASS"],
    failed=["F", "NP", "U", "NC", "U/F", "FAIL"],
    withdrew=["W", "WP", "WF", "Q"],
    neither=["I", "IP", "AU", "AUD", "NR", "NG"],
)
PRESETS = {
    "us_letter": PASS_FAIL.model_copy(update={"points": LETTERS, "pass_points": 0.7}),
    "us_letter_c": PASS_FAIL.model_copy(update={"points": LETTERS, "pass_points": 2.0}),
    "pass_fail": PASS_FAIL,
    "ects": GradeScale(passed=list("ABCDE"), failed=["FX", "F"]),
    # A is an audit, and the letter grade A is 4.
    "pdp": GradeScale(max_points=4, pass_points=0.6, passed=["P"], failed=["F"], withdrew=["W"], neither=list("AIOM")),
    # 1 is the letter grade A, and 4 is D.
    "cbm": GradeScale(
        points={"1": 4, "2": 3, "3": 2, "4": 1, "5": 0},
        pass_points=1,
        passed=["8"],
        failed=["N"],
        withdrew=["7"],
        neither=["6", "9", "X"],
    ),
}
UNKNOWN = "grade is not in the source's `grades`"


def apply_scale(stage: Stage, scale: GradeScale, default_preset: str | None) -> None:
    """Fill `passed`, `withdrew` and `grade_points` where the file does not give them."""
    preset = PRESETS.get(scale.preset or default_preset or "", GradeScale())
    for table in ("enrollments", "student_terms", "students"):
        columns = stage.columns(table) if table in stage else []
        grade, score = (sql.find_column(name, columns) for name in ("grade", "score"))
        if not (grade or score):
            continue
        meaning, points = _reading(
            preset,
            scale,
            f"upper({sql.name(grade)})" if grade else "NULL::VARCHAR",
            sql.name(score) if score else "NULL",
        )
        if grade:
            stage.quarantine(table, UNKNOWN, f"{sql.name(grade)} IS NOT NULL AND {meaning} IS NULL")
        filled = {
            "passed": f"nullif({meaning}, 'neither') = 'passed'",
            "withdrew": f"{meaning} = 'withdrew'",
            "grade_points": points,
        }
        given = {name: found for name in filled if (found := sql.find_column(name, columns))}
        values = {name: value if table == "enrollments" else f"({value})::VARCHAR" for name, value in filled.items()}
        values |= {name: f"coalesce({sql.name(found)}, {values[name]})" for name, found in given.items()}
        rest = f"* EXCLUDE ({sql.names(given.values())})" if given else "*"
        stage.put(
            table, f"SELECT {rest}, {', '.join(f'{v} AS {name}' for name, v in values.items())} FROM {stage[table]}"
        )


def _reading(preset: GradeScale, scale: GradeScale, grade: str, score: str) -> tuple[str, str]:
    """SQL for a row's meaning (passed, failed, withdrew or neither) and for its points."""
    merged = preset.model_dump() | scale.model_dump(exclude_defaults=True)
    listed = {
        name.upper(): meaning
        for layer in (preset, scale)
        for meaning in ("passed", "failed", "withdrew", "neither")
        for name in getattr(layer, meaning)
    }
    # A spreadsheet turns the code 4 into 4.0.
    code, number = f"regexp_replace({grade}, '^(\\d+)\\.0+$', '\\1')", f"try_cast({grade} AS DOUBLE)"
    by_code = {name.upper(): value for name, value in (preset.points | scale.points).items()}
    points = f"coalesce({sql.lookup(grade, by_code)}, {sql.lookup(code, by_code)})::DOUBLE"
    meanings = [sql.lookup(grade, listed), sql.lookup(code, listed)]
    if merged["max_points"] is not None:
        points = f"coalesce({points}, CASE WHEN {number} BETWEEN 0 AND {merged['max_points']} THEN {number} END)"
    if merged["pass_points"] is not None:
        meanings.append(_by_threshold(points, merged["pass_points"]))
    if merged["pass_score"] is not None:
        meanings.append(_by_threshold(f"coalesce({number}, try_cast({score} AS DOUBLE))", merged["pass_score"]))
    return f"coalesce({', '.join(meanings)}, CASE WHEN {points} IS NOT NULL THEN 'neither' END)", points


def _by_threshold(value: str, least: float) -> str:
    return f"CASE WHEN {value} >= {least}::DOUBLE THEN 'passed' WHEN {value} IS NOT NULL THEN 'failed' END"
