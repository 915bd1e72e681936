"""The searches against trying every recoding by hand."""

from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from campusgate.anonymity.recoding import search
from campusgate.anonymity.recoding.privacy_model import Demands
from campusgate.anonymity.recoding.recoder import Recoder
from campusgate.config.hierarchy import read_hierarchy
from campusgate.errors import Refused

LADDER = {value: (value, "low" if value in "01" else "high", "*") for value in "0123"}
NAMES = ["a", "b", "c"]
cell = st.sampled_from([*"0011223", None])
row = st.tuples(cell, cell, cell, st.sampled_from("pqr"), st.sampled_from("ggggh"), st.integers(0, 20))
tables = st.integers(0, 40).flatmap(lambda size: st.lists(row, min_size=size, max_size=size))
demands = st.builds(
    Demands,
    k=st.integers(1, 4),
    diversity=st.integers(1, 2),
    closeness=st.sampled_from([None, 0.3]),
    max_suppressed=st.sampled_from([0, 0.1, 0.4]),
    max_group_suppressed=st.sampled_from([0.3, 1]),
)


def label(value, level):
    return (None, None, "*")[level] if value is None else LADDER[value][level]


def unsafe(members, everyone, asked):
    inside, overall = (Counter(row[3] for row in rows) for rows in (members, everyone))
    gap = sum(abs(inside[value] / len(members) - overall[value] / len(everyone)) for value in overall) / 2
    return len({row[5] for row in members}) < asked.k or len(inside) < asked.diversity, gap > (
        asked.closeness or 1
    ) + 1e-9


def twin_loss(rows, node, asked, linked):
    looks = [tuple(map(label, row, node)) for row in rows]
    if linked:
        looks = [
            str(sorted(str(look) for look, other in zip(looks, rows, strict=True) if other[5] == row[5]))
            for row in rows
        ]
    classes = defaultdict(list)
    for look, row in zip(looks, rows, strict=True):
        classes[look].append(row)
    left = [members for members in classes.values() if not unsafe(members, rows, asked)[0]]
    while left != (close := [one for one in left if not unsafe(one, [row for two in left for row in two], asked)[1]]):
        left = close
    kept = [row for members in left for row in members]
    weight = Counter(row[5] for row in rows)
    for group in "gh":
        size, shown = (sum(1 / weight[row[5]] for row in some if row[4] == group) for some in (rows, kept))
        if size > asked.k - 1e-9 and size - shown > asked.max_group_suppressed * size + 1e-9:
            return None
    if not kept or len(rows) - len(kept) > asked.max_suppressed * len(rows) + 1e-9:
        return None
    loss = 3 * (len(rows) - len(kept))
    for at, level in enumerate(node):
        domain = {*LADDER, *(row[at] for row in rows)}
        covered = Counter(label(value, level) for value in domain)
        loss += sum((covered[label(row[at], level)] - 1) / (len(domain) - 1) for row in kept)
    return loss / 3 / len(rows)


def recoder(asked, **settings):
    hierarchies = dict.fromkeys(NAMES, LADDER)
    return Recoder(
        quasi_identifiers=NAMES,
        hierarchies=hierarchies,
        sensitive=["s"],
        equity=["group"],
        person="who",
        demands=asked,
        **settings,
    )


def frame(rows):
    return pd.DataFrame(rows, columns=[*NAMES, "s", "group", "who"])


@settings(max_examples=120, deadline=None)
@given(tables, demands, st.booleans())
def test_global_recoding_is_the_optimum(rows, asked, linked):
    linked &= asked.diversity == 1
    losses = [
        loss for node in product(range(3), repeat=3) if (loss := twin_loss(rows, node, asked, linked)) is not None
    ]
    if not losses:
        with pytest.raises(Refused):
            recoder(asked, linked=linked).fit(frame(rows))
        return
    fitted = recoder(asked, linked=linked).fit(frame(rows))
    assert fitted.loss_ == pytest.approx(min(losses))
    assert fitted.loss_ == pytest.approx(twin_loss(rows, fitted.recoding_.node, asked, linked))
    assert not fitted.recoding_.caveat


@settings(max_examples=60, deadline=None)
@given(tables, demands)
def test_local_recoding_is_true_and_meets_every_demand(rows, asked):
    if twin_loss(rows, (2, 2, 2), asked, False) is None:
        with pytest.raises(Refused):
            recoder(asked, recoding="local").fit(frame(rows))
        return
    released = recoder(asked, recoding="local").fit_transform(frame(rows))
    assert len(rows) - len(released) <= asked.max_suppressed * len(rows) + 1e-9
    for _, members in released.groupby(NAMES, dropna=False):
        assert not any(unsafe([rows[at] for at in members.index], [rows[at] for at in released.index], asked))
    for at, shown in released[NAMES].iterrows():
        for value, given_as in zip(rows[at], shown, strict=False):
            assert (None if pd.isna(given_as) else given_as) in {label(value, level) for level in range(3)}


def test_a_small_group_is_coarsened_and_not_erased():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"race": ["A"] * 1000 + ["B"] * 1000 + ["C"] * 15, "town": random.choice(list("vwxyz"), 2015)})
    plain, fair = (Recoder(quasi_identifiers=["race", "town"], equity=equity) for equity in ([], ["race"]))
    assert plain.fit_transform(table).index.max() < 2000
    assert (fair.fit_transform(table).index >= 2000).sum() >= 8


def test_a_lattice_too_large_to_search_says_so(monkeypatch):
    monkeypatch.setattr(search, "MOST_CHECKS", 300)
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (500, 12))).add_prefix("n")
    fitted = Recoder(quasi_identifiers=list(table))
    assert fitted.fit_transform(table).value_counts().min() >= 10
    assert fitted.recoding_.caveat == search.BOUNDED and fitted.loss_ < 0.95
    assert fitted.transform(table.head(300)).value_counts().min() >= 10


@pytest.mark.parametrize(("recoding", "low", "high"), [("global", 0.2615, 0.2620), ("local", 0, 0.050)])
def test_adult(real_data, recoding, low, high):
    table = pd.read_csv(real_data / "adult" / "adult.csv", sep=";").iloc[:, :8]
    hierarchies = {name: read_hierarchy(real_data / "adult" / f"adult_hierarchy_{name}.csv") for name in table}
    fitted = Recoder(quasi_identifiers=list(table), hierarchies=hierarchies, demands=Demands(k=5), recoding=recoding)
    released = fitted.fit_transform(table)
    assert released.value_counts().min() >= 5 and len(released) >= 0.95 * len(table)
    assert low <= fitted.loss_ <= high
