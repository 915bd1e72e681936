"""What the `findings` gate says of whole releases, and how often it flags a faithful file.

python benchmarks/findings.py faithful
python benchmarks/findings.py private
python benchmarks/findings.py oulad DATA_FOLDER
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from campusgate import releases
from campusgate.config import Policy
from campusgate.config.analysis import Analysis
from campusgate.gates.findings.comparison import Comparison
from campusgate.gates.findings.reading import Sides
from campusgate.gates.findings.study import study_release, study_tables
from campusgate.gates.findings.wording import with_interval
from campusgate.sample.university import generate, roster
from campusgate.workspace import Workspace

TRIALS = 35
ATTRIBUTES = ["gender", "ethnicity", "disability"]
ANALYSES = [
    Analysis(name="rates", by=["ethnicity", "gender"], rate=["passed"]),
    Analysis(name="gaps", model="passed ~ ethnicity + gender + age", family="logistic"),
]


def is_flagged(real: pd.DataFrame, released: pd.DataFrame, same_students: bool) -> bool:
    given = Comparison(
        real=real.drop(columns="student_id"),
        real_students=real["student_id"],
        released=released.drop(columns="student_id"),
        released_students=released["student_id"],
    )
    return bool(study_tables([Sides.of(given, Policy(), same_students)], ATTRIBUTES, ANALYSES, 10).changed)


def faithful() -> None:
    """Real rows with 5% left out at random, and synthetic rows drawn from four fifths of the real ones."""
    random = np.random.default_rng(0)
    flagged = {"real rows": 0, "synthetic rows": 0}
    for trial in range(1, TRIALS + 1):
        real = roster(int(random.choice([500, 3000])), random)
        chance = 0.7 - 0.1 * (real["ethnicity"] == "Black") - 0.08 * (real["disability"] == "Y")
        real["passed"] = (random.random(len(real)) < chance).astype(int)
        drawn = real.sample(frac=0.8, random_state=random).sample(len(real), replace=True, random_state=random)
        drawn["student_id"] = [f"synthetic-{number}" for number in range(len(drawn))]
        flagged["real rows"] += is_flagged(real, real.sample(frac=0.95, random_state=random), True)
        flagged["synthetic rows"] += is_flagged(real, drawn, False)
        print(f"Flagged of {trial}: {flagged}", flush=True)


def show(folder: Path, sources: object, options: dict, about: str, disclose: list[str]) -> None:
    """Run a release, and print the figures that do not hold or whose subject has the words `about`."""
    workspace = Workspace(folder / "workspace")
    (workspace.folder() / "policy.yml").write_text(yaml.safe_dump({"recipients": {"lab": {"disclose": disclose}}}))
    spec = {"name": "study", "purpose": "Benchmark", "recipient": "lab", "sources": sources, "release": options}
    if options["kind"] == "pathways":
        spec["term_order"] = [term for year in range(2021, 2025) for term in (f"{year}FA", f"{year + 1}SP")]
    (folder / "spec.yml").write_text(yaml.safe_dump(spec))
    release = releases.run(folder / "spec.yml", workspace)
    print(options, release.state, {result.name: result.verdict for result in release.results})
    print(*(result.summary for result in release.results if result.name in {"utility", "findings"}), sep="\n")
    started = time.process_time()
    study = study_release(release.context())
    print(f"The comparisons took {time.process_time() - started:.1f} s of CPU time.")
    for figure in study.figures:
        if figure.change or about in figure.subject:
            released = with_interval(figure, figure.released) if figure.released else "none"
            cells = [figure.subject, with_interval(figure, figure.real), released, figure.change or "holds"]
            print(f"| {' | '.join(cells)} |", flush=True)


def private(folder: Path) -> None:
    generate(3000, seed=1).write(folder)
    files = {"students": "students", "enrollments": "grades", "student_terms": "student_terms", "courses": "courses"}
    sources = [{"format": "table", "table": name, "path": str(folder / f"{file}.csv")} for name, file in files.items()]
    options = {"kind": "pathways", "attributes": ["gender", "ethnicity", "age"], "terms": 6}
    for privacy in ({"epsilon": 4}, {}):
        show(folder, sources, options | privacy, "Asian", [])


def oulad(folder: Path, data: Path) -> None:
    source = {"format": "oulad", "path": str(data.resolve() / "oulad")}
    default = {"kind": "features", "target": "passed", "cohort": {"one_course_per_student": True, "active_only": True}}
    show(folder, source, default | {"attributes": ["gender"], "weeks": 4}, "gender", ["gender"])
    show(folder, source, default, "passed", [])
    show(folder, source, default | {"keep": ["sessions", "active_weeks", "clicks_quiz"]}, "passed", [])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "faithful":
            faithful()
        elif sys.argv[1] == "private":
            private(Path(scratch))
        else:
            oulad(Path(scratch), Path(sys.argv[2]))
