"""The search against R's `auto.arima`, and the programs that it takes."""

import numpy as np

import arimajax as aj
from arimajax._estimate.estimation import FitJob
from tests.test_stats import CASES, PERIODS


def test_the_criterion_is_as_good_as_that_of_r_on_six_programs_a_season(monkeypatch):
    seasons, call = [], FitJob.__call__

    def counted(self, *args):
        seasons.append(self.orders.season)
        return call(self, *args)

    monkeypatch.setattr(FitJob, "__call__", counted)
    matched = []
    for period in PERIODS:
        cases = [case for case in CASES if case["period"] == period and case["auto_arima_exact"]]
        fit = aj.auto_fit([case["y"] for case in cases], period)
        for one, case in zip(fit, cases, strict=True):
            best = case["auto_arima_exact"]
            assert one.orders[[1, 4]].tolist() == [best["order"][1], best["seasonal_order"][1]]
            matched.append(one.aicc <= best["aicc"] + 0.05)
    assert np.mean(matched) >= 0.9
    assert 0 < seasons.count(12) <= 6
