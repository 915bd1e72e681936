"""Runs one peer on `real.parquet` in a folder, in the peer's own interpreter, and leaves `copy.parquet` beside it."""

import sys
from pathlib import Path

import pandas as pd

MINUTES = 10  # of training, at most


def mostlyai(real, folder, epsilon):
    from mostlyai import engine

    engine.split(real, workspace_dir=folder)
    engine.analyze(workspace_dir=folder)
    engine.encode(workspace_dir=folder)
    engine.train(workspace_dir=folder, max_training_time=MINUTES)
    engine.generate(workspace_dir=folder, sample_size=len(real))
    return pd.read_parquet(folder / "SyntheticData")


def marginal_based(pipeline_name):
    """dpmm's pipelines are given the categories and the deciles for nothing, which favours them."""

    def run(real, folder, epsilon):
        from dpmm import pipelines

        codes = real.copy()
        for name in real.select_dtypes("number"):
            edges = real[name].quantile([tenth / 10 for tenth in range(1, 10)], interpolation="lower").unique()
            codes[name] = pd.Series(edges.searchsorted(real[name])).where(real[name].notna())
        codes = codes.apply(lambda column: pd.factorize(column, use_na_sentinel=False)[0])
        pipeline = getattr(pipelines, pipeline_name)(epsilon=epsilon, delta=1e-7, disable_processing=True, n_jobs=1)
        pipeline.fit(codes, {name: int(column.max()) + 1 for name, column in codes.items()})
        drawn = pipeline.generate(len(real))
        # Each code becomes one real value of its decile or category.
        return pd.DataFrame({name: real[name].groupby(codes[name]).first()[drawn[name]].to_numpy() for name in real})

    return run


PEERS = {"mostlyai": mostlyai, "mst": marginal_based("MSTPipeline"), "aim": marginal_based("AIMPipeline")}

if __name__ == "__main__":
    peer, folder, epsilon = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
    PEERS[peer](pd.read_parquet(folder / "real.parquet"), folder, epsilon).to_parquet(folder / "copy.parquet")
