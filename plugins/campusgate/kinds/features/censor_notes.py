"""What the data sheet and the report say about a fitted censor."""

from collections.abc import Mapping

import numpy as np

from campusgate.censoring.censor import Censor, Sample
from campusgate.censoring.selection import SelectionCensor
from campusgate.leakage.ceiling import accuracy
from campusgate.reports.blocks import Block, Table


def guarantees(censor: Censor) -> list[str]:
    """What the fitted `censor` guarantees, in sentences for the recipient."""
    notes = [
        f"Students were sorted into {censor.cells_.max() + 1} cells, and each row holds its cell's means in place of "
        f"the student's own values. At least {censor.k} students share every row, targets included."
    ]
    notes += [
        f"No attacker who holds only this file can tell {name} with more than {accuracy(ceiling.exact)} balanced "
        f"accuracy. For new students from the same population the bound is {accuracy(ceiling.for_new_students)}, "
        "with 95% confidence."
        for name, ceiling in censor.ceilings_.items()
    ]
    notes += [
        f"Those figures for {name} do not cover {', '.join(ceiling.small_groups)}: so few students cannot be measured "
        "so finely. The cells set them apart no more than they would students drawn at random."
        for name, ceiling in censor.ceilings_.items()
        if ceiling.small_groups
    ]
    if censor.equalised_:
        notes.append(
            f"The cells were cut separately within each group of {' and '.join(censor.ceilings_)}, so two students who "
            "behaved alike can be in different cells. These columns are not for decisions about individuals."
        )
    else:
        notes.append("No withheld attribute was read to place a student in a cell.")
    return notes


def own_predictions(columns: list[str], targets: list[str]) -> list[str]:
    """Those of a file's `columns` that are our own prediction of one of its `targets`."""
    return [f"{target}_outlook" for target in targets if f"{target}_outlook" in columns]


def cautions(columns: list[str], targets: list[str], attributes: list[str]) -> list[str]:
    """What a recipient must know before analysing the censored `columns`."""
    within = f" Each cell holds students who are alike in {' and '.join(attributes)}." if attributes else ""
    notes = [f"Cell means vary less than students do, so spreads and standard errors come out too small.{within}"]
    notes += [
        f"{name} is our own prediction of a target, so predicting that target from it proves little. Leave it out of "
        "a model that is meant for real students, who will not have it."
        for name in own_predictions(columns, targets)
    ]
    return notes


def details(censor: Censor, sample: Sample, meanings: Mapping[str, str]) -> list[Block]:
    """The report's account of what the fitted `censor` did to `sample`, whose features have these `meanings`."""
    blocks: list[Block] = [_outcomes_revealed(censor, sample)]
    if isinstance(censor, SelectionCensor):
        source_of = censor.scaler_.source_of
        rows = [
            [
                name if name in censor.selected_ else source_of(name),
                meanings.get(source_of(name), ""),
                f"{share:.0%}",
                "yes" if name in censor.selected_ else "no",
            ]
            for name, share in censor.stability_.items()
        ]
        title = f"Features chosen over {censor.runs} runs with different seeds"
        blocks.append(Table(title=title, header=["Feature", "Meaning", "Runs that chose it", "Released"], rows=rows))
        if censor.unneeded_:
            unneeded = [[name, meanings.get(name, "")] for name in censor.unneeded_]
            blocks.append(
                Table(title="What you need not collect for these targets", header=["Feature", "Meaning"], rows=unneeded)
            )
    return blocks


def _outcomes_revealed(censor: Censor, sample: Sample) -> Table:
    rows = []
    for target, outcome in sample.targets.items():
        rate = outcome.groupby(censor.cells_).transform("mean")
        certainty = np.maximum(rate, 1 - rate)
        base = max(outcome.mean(), 1 - outcome.mean())
        shares = [base, certainty.mean(), (certainty >= 0.95).mean(), (certainty == 1).mean()]
        rows.append([str(target), *(f"{share:.0%}" for share in shares)])
    return Table(
        title="How far a cell reveals outcomes, to someone who can work out a student's cell",
        header=[
            "Target",
            "Guessed rightly without the cell",
            "With it",
            "Rows in cells that are 95% alike",
            "All alike",
        ],
        rows=rows,
    )
