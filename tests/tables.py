"""Small tables, and the same table in each library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

WALK, SMOOTH = (0, 1, 0), (0, 1, 1)
KINDS = {
    "pandas": lambda df: df,
    "polars": pl.from_pandas,
    "pyarrow": lambda df: pa.Table.from_pandas(df, preserve_index=False),
}


def walk(length, seed=0):
    return (100 + np.random.default_rng(seed).normal(size=length).cumsum()).round(2)


def table(**dates):
    """A random walk for each id, on the dates that are given for it."""
    parts = [
        pd.DataFrame({"unique_id": name, "ds": own, "y": walk(len(own), seed)})
        for seed, (name, own) in enumerate(dates.items())
    ]
    return pd.concat(parts, ignore_index=True)


def months(start, count):
    return pd.date_range(start, periods=count, freq="MS", unit="us")


def ragged():
    return table(a=months("2020-01", 30), b=months("2020-07", 24), c=months("2019-01", 20))


def with_prices(horizon=3):
    """Two series with two regressors, and then `horizon` rows without a target."""
    df, rng = table(a=months("2020-01", 40), b=months("2020-05", 36)), np.random.default_rng(1)
    df["price"], df["promo"] = rng.uniform(5, 9, len(df)).round(2), rng.integers(0, 2, len(df))
    df["y"] += 4 * df.promo - 2 * df.price
    df.loc[df.groupby("unique_id").tail(horizon).index, "y"] = np.nan
    return df


def arrays(df, columns="y"):
    return [part[columns].to_numpy(float) for _, part in df.groupby("unique_id")]


def shuffled(df):
    return df.sample(frac=1, random_state=0)


def as_pandas(result):
    return result if isinstance(result, pd.DataFrame) else result.to_pandas()
