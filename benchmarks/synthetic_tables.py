"""Judges synthetic tables from outside, with a discriminator and regressions that share no code with the package.

python benchmarks/synthetic_tables.py DATA [--tables midfield oulad] [--students 20000] [--epsilon 4]
    [--splits 10] [--peer mostlyai --python PEERS_PYTHON]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from student_tables import TABLES
from table_peers import PEERS

from campusgate.synthesis.tabular.estimator import TableSynthesiser

K = 10


def discriminator_auc(held_out: pd.DataFrame, synthetic: pd.DataFrame) -> float:
    """The cross-validated AUC of scikit-learn's boosted trees, on equally many rows of each side."""
    count = min(len(held_out), len(synthetic), 6000)
    both = pd.concat([side.sample(count, random_state=0) for side in (held_out, synthetic)])
    for name, values in both.select_dtypes(exclude="number").items():
        if values.dtype.kind == "M":
            both[name] = values.astype("datetime64[s]").astype("int64")
        else:  # The trees take 255 categories at most.
            both[name] = values.where(values.isin(values.value_counts().index[:250])).astype("category")
    trees = HistGradientBoostingClassifier(early_stopping=False)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return cross_val_score(trees, both, np.arange(2 * count) >= count, cv=folds, scoring="roc_auc").mean()


def pooled(table: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """With (other) for each label that fewer than K training students have, which no copy may show."""
    table = table.copy()
    for name, values in training.select_dtypes("str").items():
        counts = values.value_counts()
        if counts[counts < K].sum() >= K:
            table[name] = table[name].where(table[name].isna() | table[name].isin(counts.index[counts >= K]), "(other)")
    return table


def coefficient_errors(real: pd.DataFrame, synthetic: pd.DataFrame, formulas: list[str]) -> pd.Series:
    """Each coefficient's distance from the real one, in the real standard errors."""
    errors = []
    for formula in formulas:
        model = smf.logit if is_logistic(formula, real) else smf.ols
        options = {"disp": 0} if model is smf.logit else {}
        true, copied = (model(formula, table).fit(**options) for table in (real, synthetic))
        errors.append(((copied.params - true.params) / true.bse).abs().dropna())
    return pd.concat(errors)


def is_logistic(formula: str, table: pd.DataFrame) -> bool:
    response = formula.split(" ~")[0]
    return response in table and table[response].nunique() == 2


def copied_share(training: pd.DataFrame, other: pd.DataFrame) -> float:
    """The share of `other`'s rows that equal a unique training row."""
    ours, theirs = (pd.util.hash_pandas_object(side, index=False) for side in (training, other))
    return theirs.isin(ours.drop_duplicates(keep=False)).mean()


def pair_distance(real: pd.DataFrame, synthetic: pd.DataFrame) -> float:
    """The mean total variation distance over pairs of columns, with numbers in the real deciles."""
    both = pd.concat([real, synthetic], ignore_index=True)
    for name in real.select_dtypes("number"):
        edges = real[name].quantile(np.linspace(0.1, 0.9, 9), interpolation="lower").unique()
        both[name] = np.where(both[name].isna(), -1, np.searchsorted(edges, both[name].astype(float)))
    codes = [pd.factorize(column, use_na_sentinel=False)[0] for _, column in both.items()]
    weights = np.where(both.index < len(real), 1 / len(real), -1 / len(synthetic))
    pairs = (first * (second.max() + 1) + second for first, second in combinations(codes, 2))
    return np.mean([np.abs(np.bincount(cells, weights)).sum() / 2 for cells in pairs])


def copy_by_peer(training: pd.DataFrame, arguments: argparse.Namespace) -> pd.DataFrame:
    """The copy that a peer makes on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        training.reset_index(drop=True).to_parquet(f"{folder}/real.parquet")
        script = Path(__file__).with_name("table_peers.py")
        command = [arguments.python, script, arguments.peer, folder, str(arguments.epsilon or 0)]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}
        subprocess.run(command, check=True, env=one_thread, stdout=subprocess.DEVNULL)
        return pd.read_parquet(f"{folder}/copy.parquet")[training.columns].astype(training.dtypes)


def cpu_seconds() -> float:
    """Of this process and of its children."""
    return sum(os.times()[:4])


def declared_errors(training: pd.DataFrame, formulas: list[str], seed: int) -> pd.Series:
    """The errors of a copy that is told of the regressions."""
    analyses = [
        {
            "name": f"model{at}",
            "model": formula.replace("np.", ""),
            "family": "logistic" if is_logistic(formula, training) else "linear",
        }
        for at, formula in enumerate(formulas)
    ]
    declared = TableSynthesiser(analyses=analyses, random_state=seed).fit(training).sample()
    return coefficient_errors(training, declared, formulas)


def measure(table: pd.DataFrame, formulas: list[str], seed: int, arguments: argparse.Namespace) -> pd.DataFrame:
    """On one random split, the figures of each copy, and of real students in its place."""
    table = table.sample(frac=1, random_state=seed)
    count = min(arguments.students, len(table) * 3 // 4)
    training = table[:count]
    held_out = pooled(table[count:], training)
    synthesiser = TableSynthesiser(epsilon=arguments.epsilon, random_state=seed)
    makers = {"campusgate": lambda: synthesiser.fit(training).sample()}
    if arguments.peer:
        makers[arguments.peer] = lambda: copy_by_peer(training, arguments)
    figures = {}
    for name, make in makers.items():
        start = cpu_seconds()
        synthetic = make()
        figures[name] = {
            "CPU s": cpu_seconds() - start,
            "AUC": discriminator_auc(held_out, pooled(synthetic, training)),
            "error": coefficient_errors(training, synthetic, formulas).mean(),
            "pairs": pair_distance(training, synthetic),
            "copies %": 100 * copied_share(training, synthetic),
        }
    if arguments.epsilon is None:
        figures["campusgate"]["largest declared error"] = declared_errors(training, formulas[:3], seed).max()
    figures["real students"] = {
        "AUC": discriminator_auc(held_out, pooled(training, training)),
        "copies %": 100 * copied_share(training, table[count:]),
    }
    return pd.DataFrame(figures).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--students", type=int, default=20_000)
    parser.add_argument("--epsilon", type=float)
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--peer", choices=PEERS)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has the peer")
    arguments = parser.parse_args()
    TableSynthesiser().fit(pd.DataFrame({"a": range(100), "b": range(100)})).sample()  # Compiling is not timed.
    for name in arguments.tables:
        table, formulas = TABLES[name](arguments.data)
        splits = pd.concat(measure(table, formulas, seed, arguments) for seed in range(arguments.splits))
        print(f"\n{name}, means of the splits\n{splits.groupby(level=0).mean().round(4).to_string(na_rep='')}")
        if arguments.splits > 1:
            print(f"and the largest\n{splits.groupby(level=0).max().round(4).to_string(na_rep='')}")
        print(f"Peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
