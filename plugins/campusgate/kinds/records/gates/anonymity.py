"""The anonymity gate, with l-diversity, t-closeness, and what the recoding cost."""

import pandas as pd

from campusgate.anonymity.blocks import PATHWAYS, share
from campusgate.anonymity.measures import Diversity, Measures
from campusgate.anonymity.recoding.representation import ROUNDING
from campusgate.config.remedies import one_of
from campusgate.disclosure import Form
from campusgate.gates.anonymity import AnonymityCheck
from campusgate.gates.context import ReleaseContext
from campusgate.gates.evidence import rows_for
from campusgate.gates.gate import gate
from campusgate.gates.result import GateResult, Judgement
from campusgate.kinds.records.evidence import RecordsEvidence
from campusgate.kinds.records.options import OTHER_KINDS, RecordsOptions

MOST_SENSITIVE_VALUES = 30
USELESS = 0.9  # of the detail lost
FIT_TO_EARLIER = "Set `fit_to_earlier: true`, which blurs further or holds rows back until nobody shows."


@gate(Form.REAL_ROWS)
def check(context: ReleaseContext) -> GateResult:
    return _RecordsCheck(context).result()


class _RecordsCheck(AnonymityCheck):
    def __init__(self, context: ReleaseContext) -> None:
        super().__init__(context)
        self.options = context.options(RecordsOptions)
        self.evidence = RecordsEvidence.of(context.candidate)
        self.may_share_outcome = self.options.diversity == 1
        self.differencing_remedy = None if self.options.fit_to_earlier else FIT_TO_EARLIER

    def population(self) -> pd.Series:
        return rows_for(self.evidence.population, self.table.codes)["population"]

    def own_judgements(self, measures: Measures) -> list[Judgement]:
        judgements = []
        for name, diversity in measures.sensitive.items():
            judgements += self._judge_diversity(name, diversity, measures.people)
        if measures.sensitive:
            names = "` and `".join(measures.sensitive)
            summary = f"Counting `{names}` too, {share(measures.unique_rows)} of rows are unique."
            judgements.append(Judgement("pass", summary))
        judgements += self._judge_loss(measures)
        for name in self.table.outcomes:
            if self.table.rows[name].nunique() > MOST_SENSITIVE_VALUES:
                summary = f"`{name}` has over {MOST_SENSITIVE_VALUES} values, so knowing one may pick a student out."
                judgements.append(Judgement("flag", summary))
        return judgements

    def _judge_diversity(self, name: str, diversity: Diversity, people: int) -> list[Judgement]:
        options = self.options
        judgements = []
        revealed = share(diversity.people_revealed / people).capitalize()
        told = f"{revealed} of students look only like others whose {name} says the same, which gives theirs away."
        if diversity.l < options.diversity:
            fewer = f"Some students who look alike have fewer than {options.diversity} different values of {name}."
            changes = {
                f"lower `l` to {diversity.l}": diversity.l > 1,
                f"leave out `{name}`": True,
                "widen the cohort": True,
            }
            remedy = one_of(changes)
            judgements.append(Judgement("fail", told if diversity.l == 1 else fewer, remedy))
        elif diversity.l == 1:
            judgements.append(Judgement("flag", f"{told} The spec allows that with `l: 1`."))
        if options.closeness is not None and diversity.t > options.closeness + ROUNDING:
            summary = f"For {name}, t is {diversity.t:.3f}, past the limit of {options.closeness:g}."
            judgements.append(Judgement("fail", summary, f"Raise or remove `t`. {OTHER_KINDS}"))
        return judgements

    def _judge_loss(self, measures: Measures) -> list[Judgement]:
        recoding = self.evidence.recoding
        limited = recoding.limited_by is not None
        judgements = []
        if erased := [name for name in self.table.rows if self._is_erased(name)]:
            ways = ["listing fewer columns", "more students"] if len(self.options.listed) > 1 else ["more students"]
            if self.options.recoding == "global":
                ways.append("`recoding: local`")
            if limited:
                ways.append("listing the protected attribute, if the recipient's `disclose` allows it")
            summary = f"Nothing is left of `{'` and `'.join(erased)}`. What may bring detail back: {'; '.join(ways)}."
            judgements.append(Judgement("pass", summary))
        if recoding.unlabelled:
            summary = f"Some groups of `{'` and `'.join(recoding.unlabelled)}` could not keep their labels."
            judgements.append(Judgement("pass", summary))
        if erased or recoding.unlabelled:
            judgements.append(Judgement("pass", OTHER_KINDS))
        if limited:
            judgements.append(Judgement("pass", f"{recoding.caveat[0].upper()}{recoding.caveat[1:]}."))
        if measures.k >= self.k and recoding.loss > USELESS:
            summary = f"Nearly all detail had to go, so no useful release of these columns was found. {PATHWAYS}"
            judgements.append(Judgement("flag", summary))
        return judgements

    def _is_erased(self, name: str) -> bool:
        had_several_values = len(self.table.covers.get(name, ())) > 1
        return had_several_values and self.table.rows[name].nunique(dropna=False) == 1
