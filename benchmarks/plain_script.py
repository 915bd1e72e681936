"""The baseline for the whole job: what a competent analyst would write on the same packages, without campusgate.

python benchmarks/plain_script.py OULAD_FOLDER
"""

import os
import sys
from pathlib import Path

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from torch import nn

COURSE = ["code_module", "code_presentation"]
KEY = [*COURSE, "id_student"]


def validate(clicks: pd.DataFrame) -> None:
    expect = gx.expectations
    expectations = [
        *(expect.ExpectColumnValuesToNotBeNull(column=column) for column in clicks.columns),
        expect.ExpectColumnValuesToBeBetween(column="sum_click", min_value=1),
        expect.ExpectColumnValuesToBeBetween(column="date", min_value=-100, max_value=400),
        expect.ExpectColumnValuesToBeInSet(column="code_presentation", value_set=["2013B", "2013J", "2014B", "2014J"]),
        expect.ExpectTableRowCountToBeBetween(min_value=1),
    ]
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("oulad").add_dataframe_asset("clicks")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": clicks})
    assert batch.validate(gx.ExpectationSuite("clicks", expectations=expectations)).success


def features_of(clicks: pd.DataFrame, sites: pd.DataFrame) -> pd.DataFrame:
    clicks = clicks.astype(dict.fromkeys(COURSE, "category"))
    clicks["activity_type"] = clicks["id_site"].map(sites.set_index("id_site")["activity_type"].astype("category"))
    by_type = clicks.groupby([*KEY, "activity_type"], observed=True).agg(
        clicks=("sum_click", "sum"), sessions=("sum_click", "size"), coverage=("id_site", "nunique")
    )
    offered = sites.groupby([*COURSE, "activity_type"]).size()
    by_type["coverage"] /= offered.reindex(by_type.index.droplevel("id_student")).to_numpy()
    wide = by_type.pivot_table(index=KEY, columns="activity_type", fill_value=0, observed=True)
    wide.columns = ["_".join(column) for column in wide.columns]
    weeks = clicks[KEY].assign(week=clicks["date"] // 7).drop_duplicates().sort_values([*KEY, "week"])
    weeks["run"] = weeks["week"] - weeks.groupby(KEY, observed=True).cumcount()
    runs = weeks.groupby([*KEY, "run"], observed=True).size().groupby(KEY, observed=True)
    return wide.join(runs.agg(["size", "min", "max", "mean", "var"])).fillna(0)


def censor(features: np.ndarray, passed: np.ndarray, gender: np.ndarray) -> np.ndarray:
    encoder = nn.Sequential(nn.Linear(features.shape[1], 20), nn.ReLU(), nn.Linear(20, 10), nn.ReLU())
    heads = nn.ModuleList(nn.Sequential(nn.Linear(10, 10), nn.ReLU(), nn.Linear(10, 1)) for _ in range(2))
    optimiser = torch.optim.Adam([*encoder.parameters(), *heads.parameters()])
    x, y, g = (torch.tensor(values, dtype=torch.float32) for values in (features, passed, gender))
    loss = nn.BCEWithLogitsLoss()
    for _ in range(40):
        for batch in torch.randperm(len(x)).split(256):
            code = encoder(x[batch])
            optimiser.zero_grad()
            adversary = heads[1](1.3 * code.detach() - 0.3 * code)
            (loss(heads[0](code)[:, 0], y[batch]) + loss(adversary[:, 0], g[batch])).backward()
            optimiser.step()
    return encoder(x).detach().numpy()


def main(folder: Path) -> None:
    clicks, sites, info = (
        pd.read_csv(next(folder.glob(f"{name}.csv*")), engine="pyarrow")
        for name in ("studentVle", "vle", "studentInfo")
    )
    validate(clicks)
    features = features_of(clicks, sites)
    cohort = info.sample(frac=1, random_state=0).drop_duplicates("id_student").join(features, on=KEY, how="inner")
    before = scale(cohort[features.columns])
    passed, gender = (
        cohort["final_result"].isin(["Pass", "Distinction"]).to_numpy(),
        (cohort["gender"] == "F").to_numpy(),
    )
    after = censor(before, passed, gender)
    for name, table, labels in (
        ("gender before", before, gender),
        ("gender after", after, gender),
        ("passing", after, passed),
    ):
        for model in (LogisticRegression(max_iter=300), HistGradientBoostingClassifier()):
            print(name, type(model).__name__, cross_val_score(model, table, labels, cv=5).mean())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
