"""The sktime forecaster. `make sktime` runs these."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import arimajax as aj
from tests.pages import run_page

checks = pytest.importorskip("sktime.utils.estimator_checks")
# sktime's own checks set off warnings in sktime and pandas.
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.slow
def test_it_passes_the_checks_of_sktime():
    results = checks.check_estimator(aj.sktime.BatchARIMA, raise_exceptions=True, verbose=False)
    assert set(results.values()) == {"PASSED"}


def test_a_hierarchy_gets_the_forecasts_of_its_arrays():
    rng, months = np.random.default_rng(0), pd.period_range("2020-01", periods=43, freq="M")
    index = pd.MultiIndex.from_product([["north", "south"], [1, 2], months])
    x = rng.normal(size=(4, 43, 1))
    y = 2 * x[..., 0] + rng.normal(size=(4, 43))
    y[1, :9] = np.nan
    table, times = pd.DataFrame({"y": y.ravel(), "x": x.ravel()}, index), index.get_level_values(2)
    old, new = (table[own].dropna() for own in (times < months[38], times.isin(months[38:40])))
    forecaster = aj.sktime.BatchARIMA((1, 0, 0)).fit(old[["y"]], old[["x"]])
    fit = aj.update(aj.fit(y[:, :38], (1, 0, 0), exog=x[:, :38]), y[:, 38:40], exog=x[:, 38:40])
    for refit, expected in (False, fit), (True, aj.refit(fit)):
        forecaster.update(new[["y"]], new[["x"]], update_params=refit)
        found = forecaster.predict_quantiles([1, 3], table[["x"]][times >= months[40]], alpha=0.9)
        ahead = aj.forecast(expected, 3, exog=x[:, 40:]).quantile(0.9)
        assert_allclose(found.to_numpy().reshape(4, 2), ahead[:, ::2])
        assert found.index[-1] == ("south", 2, months[-1])


def test_the_manuals_example_gives_the_ensemble(tmp_path):
    names = run_page("docs/ecosystem.md", tmp_path, lambda code: "aj.sktime" in code)[0]
    y = names["panel"].sales.unstack().to_numpy()
    found = names["forecaster"].predict([1, 2, 3]).to_numpy().reshape(3, 3)
    assert_allclose(found, aj.ensemble_forecast(y, 3, 12).mean)


def test_a_period_without_a_row_is_a_gap():
    y = pd.Series(np.tile([1.0, 5.0, 2.0], 4), pd.period_range("2020-01", periods=12, freq="M"))
    forecaster = aj.sktime.BatchARIMA((0, 0, 0), (0, 1, 0), sp=3).fit(y.drop(y.index[10]))
    assert_allclose(forecaster.predict([1, 2, 3]), [1, 5, 2])
    with pytest.raises(ValueError, match="goes from 9 to 11"):
        forecaster.fit(y.reset_index(drop=True).drop(10))
