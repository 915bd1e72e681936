"""CPU time, memory and realism of pathways at a simulated university of 3,000 courses."""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from colleges import POINTS, TERMS, split

from campusgate.kinds.pathways.options import PathwaysOptions
from campusgate.synthesis.evaluation.distances import discriminate
from campusgate.synthesis.histories import Histories
from campusgate.synthesis.pathways import encode
from campusgate.synthesis.synthesiser import Synthesiser

SUBJECT_SIZE = 50


def university(count, courses, seed=0):
    """Students take about half their courses in a major, move up its levels, and mostly retake what they fail."""
    random = np.random.default_rng(seed)
    subjects = courses // SUBJECT_SIZE
    prefixes = [f"S{chr(65 + subject // 26)}{chr(65 + subject % 26)}" for subject in range(subjects)]
    names = [f"{prefix}{100 + number}" for prefix in prefixes for number in range(SUBJECT_SIZE)]
    appeal = 1 / (np.arange(subjects) + 8)
    hardness = random.normal(0, 0.4, len(names))
    letters = list(POINTS)[1:]
    rows = []
    for student in range(count):
        major, *others = random.choice(subjects, 80, p=appeal / appeal.sum())
        skill = random.normal(0, 0.7)
        passed = set()
        failed = []
        for term in range(1, TERMS + 1):
            taken = {course for course in failed if random.random() < 0.7}
            for _ in range(int(random.integers(3, 7)) - len(taken)):
                in_major = random.random() < 0.5
                number = random.normal(8 * term - 4, 6) if in_major else random.exponential(8)
                course = (major if in_major else others.pop()) * SUBJECT_SIZE + int(abs(number)) % SUBJECT_SIZE
                taken |= {course} - passed
            marks = skill + 0.3 - hardness[list(taken)] + random.logistic(0, 0.35, len(taken))
            levels = dict(zip(taken, np.searchsorted([-1.5, -1.1, -0.6, -0.3, 0, 0.45, 0.8, 1.2], marks), strict=True))
            rows += [(f"U{student}", term, names[course], letters[level]) for course, level in levels.items()]
            failed = [course for course, level in levels.items() if level == 0]
            passed |= taken - set(failed)
            if random.random() < 0.08:
                break
    enrollments = pd.DataFrame(rows, columns=["student_id", "term", "course", "grade"])
    return Histories(enrollments[["student_id"]].drop_duplicates(ignore_index=True), enrollments=enrollments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=24_000, help="to train on; a quarter as many are held out")
    parser.add_argument("--courses", type=int, default=3000)
    parser.add_argument("--epsilon", type=float)
    given = parser.parse_args()
    training, control = split(university(given.students * 5 // 4, given.courses), given.students)
    start = time.process_time()
    options = PathwaysOptions(kind="pathways", terms=TERMS, epsilon=given.epsilon)
    synthesiser = Synthesiser(options=options, random_state=0).fit(training)
    invented = synthesiser.sample(given.students)
    seconds = time.process_time() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    common = (training.enrollments.groupby("course")["student_id"].nunique() >= synthesiser.k).sum()
    named = (~synthesiser.schema_.pooled).sum()
    share = training.enrollments["course"].isin(synthesiser.schema_.course_names).mean()
    print(f"Named {named:,} of the {common:,} courses that k students take, with {share:.1%} of the enrolments.")
    print(f"Fitting and sampling took {seconds:.0f} s of CPU and {gigabytes:.2f} GB.", flush=True)
    auc, telling = discriminate(synthesiser.transform(control), encode(invented, synthesiser.schema_), 0)
    print(f"The gate's discriminator has an AUC of {auc.value:.3f}, mostly from: {'; '.join(telling)}.")


if __name__ == "__main__":
    main()
