import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayesbandit as bb
from tests.helpers import PANEL

SAMPLE = ["chain", "draw"]
COLUMNS = {"amount": "pay", "response": "y", "trials": "n"}
AMOUNTS = [0, 2, 5, 10, 20]


def true_rate(rows):
    effect = np.where(rows.who == "Māori", 1.5, 0.8) + 0.5 * (rows.when == "prepaid")
    level = np.where(rows.who == "Māori", -1.5, -0.7) - 0.04 * (rows.minutes - 10)
    return expit(level + effect * (1 - np.exp(-rows.pay / 6)))


@pytest.fixture(scope="module")
def known():
    levels = {
        "who": ["Māori", "other"],
        "pay": AMOUNTS,
        "when": ["prepaid", "promised"],
        "minutes": [5, 10, 20],
    }
    rows = (
        pd.MultiIndex.from_product(levels.values(), names=levels)
        .to_frame(index=False)
        .assign(n=600)
    )
    rows["y"] = np.random.default_rng(1).binomial(600, true_rate(rows))
    data = rows.assign(when=rows.when.where(rows.pay > 0))
    return bb.fit_wta(
        data, **COLUMNS, groups=["who"], timing="when", covariates=["minutes"], seed=1
    )


@pytest.mark.parametrize(("when", "minutes"), [("prepaid", 5), ("promised", 20)])
def test_known_curves_are_recovered(known, when, minutes):
    table = known.summary(AMOUNTS, {"timing": when, "minutes": minutes})
    truth = true_rate(table.assign(who=table.group, pay=table.amount, when=when, minutes=minutes))
    assert known.diagnostics().ok
    assert abs(table.rate - truth).max() < 0.025
    assert ((table.rate_low <= truth) & (truth <= table.rate_high)).mean() >= 0.7
    assert known.probability_money_helps() > 0.99


def test_mixed_timing_must_be_settled_for_a_prior(known):
    with pytest.raises(bb.InputError, match="'timing': 'promised'"):
        known.warm_start()
    assert known.warm_start(at={"timing": "prepaid"}).timing == "prepaid"


def test_a_saved_fit_is_whole(known, tmp_path):
    known.save(tmp_path / "fit.nc")
    loaded = bb.load_fit(tmp_path / "fit.nc")
    assert loaded.groups == ["Māori", "other"]
    assert loaded.hash == known.hash
    assert loaded.forecast().identical(known.forecast())
    pd.testing.assert_frame_equal(loaded.diagnostics().table, known.diagnostics().table)


def test_bad_fit_files_say_which_kind(fit, tmp_path):
    path = tmp_path / "fit.nc"
    fit.save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(bb.InputError, match="newer format"):
        bb.load_fit(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(bb.InputError, match="truncated"):
        bb.load_fit(path)
    with pytest.raises(bb.InputError, match="not a bayesbandit fit"):
        bb.load_fit(bb.example_data("panel"))


def test_the_currency_unit_makes_no_difference(fit):
    cents = pd.read_csv(bb.example_data("panel")).assign(dollars=lambda table: 100 * table.dollars)
    other = bb.fit_wta(cents, **PANEL, seed=1)
    np.testing.assert_allclose(
        other.curve([0, 300, 2000]).mean(SAMPLE), fit.curve([0, 3, 20]).mean(SAMPLE), atol=0.002
    )


def test_a_forecast_is_wider_and_a_new_group_wider_still(fit):
    forecast = fit.forecast([5], new_groups=["students"]).std(SAMPLE)
    assert (forecast[:-1] > 2 * fit.curve([5]).std(SAMPLE)).all()
    assert forecast[-1] > forecast[:-1].max()
    with pytest.raises(bb.InputError, match="Did you mean '18-34'"):
        fit.forecast(groups=["18-35"])


def test_summaries_follow_their_definitions(fit):
    unpaid, paid = np.moveaxis(fit.curve([0, 10], groups=["18-34"]).values, -1, 0)
    row = fit.summary([10]).iloc[0]
    assert row.lift == pytest.approx((paid - unpaid).mean())
    assert row.cost_per_extra == pytest.approx(np.median(10 * paid / (paid - unpaid)), rel=0.001)
    needed = fit.amount_needed([row.rate, 0.95], groups=["18-34"]).amount
    assert needed[0] == pytest.approx(10, rel=0.06)
    assert needed[1] == "not reached"


def test_the_search_for_an_amount_starts_at_the_smallest_tested():
    columns = {"amount": "kwacha", "response": "collected", "trials": "offered"}
    assert (
        bb.fit_wta(bb.example_data("thornton"), **columns, seed=1).amount_needed([0.5]).amount[0]
        == 10
    )


def test_the_prior_stands_for_the_forecast(fit):
    prior, forecast = fit.warm_start(), fit.forecast()
    assert (len(prior.weights), prior.weights[-1]) == (17, 0.1)
    assert (prior.currency, prior.tested, prior.fit_hash) == ("USD", (0, 20), fit.hash)
    np.testing.assert_allclose(prior.mean, forecast.mean(SAMPLE), atol=1e-6)
    np.testing.assert_allclose(
        prior.without_vague().quantile(0.9), forecast.quantile(0.9, SAMPLE), atol=0.01
    )
    with pytest.raises(bb.InputError, match="extrapolate=True"):
        fit.warm_start([0, 50])
    assert fit.warm_start([0, 50], extrapolate=True).amounts == [0, 50]


def test_thinning_does_not_flatter_the_energy_check(fit):
    # Even a Gaussian posterior gives only about 1; energies from thinned draws give more.
    assert 0.3 < fit.diagnostics().table.set_index("check").value["energy"] < 1


def test_arviz_takes_the_trace(fit):
    assert az.summary(fit.trace, var_names=["effect"], round_to="none").r_hat.item() < 1.01


def test_a_troubled_run_goes_on_for_longer_and_then_gives_no_prior(caplog):
    with caplog.at_level("INFO"):
        poor = bb.fit_wta(bb.example_data("panel"), **PANEL, draws=20, seed=1)
    assert caplog.text.count("Sampling for longer") == 8  # one stretch is dropped, eight kept
    assert poor.trace["posterior"].sizes["draw"] == 20
    with pytest.raises(bb.InputError, match=r"draws=4000.*force=True"):
        poor.warm_start()
    assert poor.warm_start(force=True).groups == poor.groups


def test_a_large_study_of_a_smooth_curve_passes_its_checks(tmp_path):
    rng, levels = np.random.default_rng(1), [range(5), range(5), [0, 1, 2, 5, 10, 20, 30, 50]]
    rows = pd.MultiIndex.from_product(levels, names=["wave", "group", "pay"]).to_frame(index=False)
    level = rng.normal(-1.5, 0.5, 5)[rows.group] + rng.normal(0, 0.3, 5)[rows.wave]
    rate = expit(level + 1.2 * rows.pay / (rows.pay + 8))
    rows = rows.assign(n=5000, y=rng.binomial(5000, rate))
    bb.fit_wta(rows, **COLUMNS, groups=["group"], wave="wave", seed=1).save(tmp_path / "fit.nc")
    large = bb.load_fit(tmp_path / "fit.nc")
    assert large.diagnostics().ok
    found = large.curve().mean(["chain", "draw", "group"])
    error = np.sqrt(0.25 / (25 * 5000))  # of one amount's rate over all its cells
    np.testing.assert_allclose(found, rate.groupby(rows.pay).mean(), atol=3 * error)


def test_money_that_backfires_is_found():
    data = pd.DataFrame({"pay": [0, 5, 10], "n": 2000, "y": [800, 650, 560]})
    assert bb.fit_wta(data, **COLUMNS, seed=1).probability_money_helps() < 0.01


def test_one_amount_leaves_the_effect_to_the_prior():
    data = pd.DataFrame({"pay": [0], "n": 2000, "y": 600})
    priors = bb.ModelPriors(effect_mean=2, effect_sd=0.5)
    weak = bb.fit_wta(data, **COLUMNS, priors=priors, allow_weak=True, seed=1)
    effect = weak.trace["posterior"]["effect"]
    quartiles = [0.25, 0.5, 0.75]
    np.testing.assert_allclose(
        effect.quantile(quartiles), stats.t.ppf(quartiles, 3, 2, 0.5), atol=0.04
    )
    assert weak.curve().mean() == pytest.approx(0.3, abs=0.01)
    assert "rests on the prior, not your data" in weak.sensitivity().reading[1]


def test_prior_curves_ignore_the_outcomes():
    data = pd.DataFrame({"pay": [0, 5], "n": 50, "y": [1, 49]})
    curves = bb.prior_curves(data, **COLUMNS, seed=1)
    assert curves.sel(amount=0).median() == pytest.approx(expit(-1), abs=0.03)
    assert 0.6 < (curves.sel(amount=5) > curves.sel(amount=0)).mean() < 0.8


def test_drift_between_batches_is_not_taken_for_an_effect():
    data = pd.DataFrame(
        {
            "batch": [1, 1, 2, 2],
            "pay": [0, 10] * 2,
            "n": [3000, 300, 300, 3000],
            "y": [1500, 150, 60, 600],
        }
    )
    assert abs(bb.fit_wta(data, **COLUMNS, seed=1).summary([10]).lift.item()) < 0.015
    assert (
        bb.fit_wta(data.drop(columns="batch"), **COLUMNS, seed=1).summary([10]).lift.item() < -0.2
    )


def test_backtest_scores_against_closed_forms(fit):
    result = bb.backtest(fit, folds=3)
    table = result.table.set_index("model")
    assert table.log_score["flat prior"] == pytest.approx(-np.log(151))
    assert (
        table.log_score["hierarchical"] > table.log_score[["complete pooling", "flat prior"]].max()
    )
    assert 0.8 < table.coverage["hierarchical"] <= 1
    assert len(result.cells) == 4 * 90
    assert result.verdict.startswith("Warm-starting would have helped")


def test_with_one_wave_the_backtest_holds_out_people():
    data = pd.DataFrame({"pay": [0, 5], "n": 400, "y": [80, 160]})
    result = bb.backtest(data, **COLUMNS, folds=2, seed=1)
    assert "people were held out" in result.verdict
    assert result.cells.query("model == 'hierarchical'").completes.sum() == 240


def test_everyones_curve_is_the_groups_weighted_whatever_was_asked_before():
    rows = pd.MultiIndex.from_product(
        [["a", "b"], ["web", "mail"], [0, 5, 10]], names=["who", "mode", "pay"]
    ).to_frame(index=False)
    rows["n"] = np.where(rows.who == "a", 300, 100)
    rows["y"] = (
        rows.n * (10 + rows.pay + 20 * (rows.who == "a") + 9 * (rows["mode"] == "mail")) // 100
    )
    own = bb.fit_wta(rows, **COLUMNS, groups=["who"], covariates=["mode"], seed=1, draws=400)
    for amounts, at, forecast in [
        ([0, 10], {"mode": "web"}, False),
        ([10, 5, 0], {"mode": "web"}, False),
        ([10], {"mode": "mail"}, False),
        ([10], {"mode": "mail"}, True),
        ([10], None, True),
    ]:
        rates = (own.forecast if forecast else own.curve)(amounts, at).values
        expected = 0.75 * rates[:, :, 0] + 0.25 * rates[:, :, 1]
        np.testing.assert_allclose(own.overall(amounts, at, forecast=forecast), expected)


def test_a_fold_learns_nothing_of_its_held_out_wave_from_the_shared_warm_up():
    data = pd.read_csv(bb.example_data("panel"))
    data = data[data.year.isin(data.year.unique()[:2])]
    last = data.year == data.year.max()
    changed = data.assign(completed=data.completed.where(~last, data.invited * 9 // 10))
    ends = []
    for own in (data, changed):
        cells = bb.backtest(own, **PANEL, seed=1).cells.query(
            "model == 'hierarchical' and fold == 1"
        )
        ends.append(cells[["low", "high"]].sum() / cells.trials.sum())
    np.testing.assert_allclose(*ends, atol=0.03)
