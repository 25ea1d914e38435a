"""The search against R's `auto.arima`, and the programs that it takes."""

import numpy as np

import arimajax as aj
from tests.stats.test_stats import CASES, PERIODS


def test_the_criterion_is_as_good_as_that_of_r_on_one_program_a_season(programs):
    matched = []
    for period in PERIODS:
        cases = [case for case in CASES if case["period"] == period and case["auto_arima_exact"]]
        fit = aj.auto_fit([case["y"] for case in cases], period)
        for one, case in zip(fit, cases, strict=True):
            best = case["auto_arima_exact"]
            assert one.orders[[1, 4]].tolist() == [best["order"][1], best["seasonal_order"][1]]
            matched.append(one.aicc <= best["aicc"] + 0.05)
    assert np.mean(matched) >= 0.9
    seasons = [job.settings[0].orders.season for job, *_ in programs if job.queued]
    assert seasons.count(12) == 1
