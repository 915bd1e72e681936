"""Two files that each hold two results, which a reader counts together."""

from collections import Counter
from itertools import product

import pandas as pd
import pytest

# Each result varies in every town and club. But A and X have only one pair of results in common.
CELLS = {
    ("A", "X"): ["11"] * 12,
    ("A", "Y"): ["00"] * 14,
    ("B", "X"): ["01", "10"] * 8,
    ("B", "Y"): ["00", "01", "10", "11"] * 8,
}
OUTCOMES = ["passed", "retained"]


def overlap_is_settled(by_town, by_club):
    """Whether just one pair of results is in both a town's rows and a club's, and so is that of all who are in both."""
    towns, clubs = (
        [Counter(map(tuple, own[OUTCOMES].to_numpy())) for _, own in rows.groupby(column)]
        for rows, column in ((by_town, "town"), (by_club, "club"))
    )
    return any(len(town & club) == 1 for town, club in product(towns, clubs))


@pytest.mark.slow
def test_results_are_solved_together(institution):
    rows = [(*cell, int(both[0]), int(both[1])) for cell, results in CELLS.items() for both in results]
    students = pd.DataFrame(rows, columns=["town", "club", *OUTCOMES])
    students["student_id"] = [f"S{number:05}" for number in students.index]
    institution.set_policy(protect=[], outcomes=OUTCOMES)

    def run(column):
        spec = {"kind": "records", "quasi_identifiers": [column], "sensitive": OUTCOMES}
        return institution.run(institution.sources(students=students), spec, name=column)

    first = run("town")
    institution.publish(first)
    second = run("club")
    assert overlap_is_settled(first.candidate.read("records"), second.candidate.read("records"))
    assert second.result("anonymity").verdict == "fail"
    assert "solved together" in second.result("anonymity").summary
