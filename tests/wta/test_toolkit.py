"""Effects, contrasts, figures and comparisons, on data whose truth is known."""

import io
import re
from pathlib import Path

import arviz as az
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import bayesbandit as bb
from bayesbandit.wta.posterior.figures import KINDS

COUNTS = {"amount": "amount", "response": "done", "trials": "n"}


def true_rate(rows):
    """Money works only with a letter. Long surveys and the first year do worse."""
    lift = 0.8 * (rows.letter == "sent") * np.sqrt(rows.amount / 10)
    return expit(-1.4 + lift - 0.06 * (rows.minutes - 5) + 0.6 * (rows.year == 2))


@pytest.fixture(scope="module")
def waves():
    levels = {
        "year": [1, 2],
        "letter": ["sent", "none"],
        "minutes": [5, 10],
        "amount": [0, 5, 10],
        "coin": ["heads", "tails"],
    }
    rows = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    rows = rows.query("amount != 5 or (year == 2 and letter == 'sent')").assign(n=900)
    return rows.assign(done=np.random.default_rng(1).binomial(rows.n, true_rate(rows)))


def fitted(waves, *covariates):
    return bb.fit_wta(waves, **COUNTS, wave="year", covariates=covariates, seed=1)


@pytest.fixture(scope="module")
def letters(waves):
    return fitted(waves, "letter", "minutes")


def test_effects_are_the_true_ones_and_the_main_one_is_said_first(waves, letters, tmp_path):
    def truth(**settings):
        return true_rate(waves.assign(**settings)).mean()

    table = letters.effects().set_index(["setting", "value"])
    for letter in ("sent", "none"):
        lift = truth(letter=letter, amount=10) - truth(letter=letter, amount=0)
        error = np.sqrt(2 * 0.25 * 0.75 / 7200)  # of a difference between two arms of this size
        assert table.lift["letter", letter] == pytest.approx(lift, abs=3 * error)
    change = np.mean([truth(minutes=10, amount=a) - truth(minutes=5, amount=a) for a in (0, 5, 10)])
    assert table.change["minutes", 10] == pytest.approx(change, abs=0.01)
    # By chance these data show 1.4 points there, so "or nothing" would say too much.
    assert letters.findings()[1].startswith("Money adds little where letter is “none”.")
    bb.report(letters, tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text("utf-8")
    assert page.index("adds little") < page.index("<figure>")


@pytest.mark.parametrize("at", [None, {"letter": "none"}, {"minutes": 7}])
def test_dots_sit_on_the_curve_that_they_are_drawn_with(letters, at):
    dots = letters.observed(at)
    curve = letters.curve(dots.amount, at).mean(["chain", "draw", "group"]).values
    assert (abs(dots.adjusted - curve) < 2 * dots.error).all()
    if at is None:  # 5 was tried only in the good year, with a letter
        assert (dots.raw - curve)[1] > 0.08
    drawn = letters.plot(at=at).axes[0].collections[-1].get_offsets()
    np.testing.assert_allclose(drawn, dots[["amount", "adjusted"]])


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_is_one_call(letters, kind):
    image = io.BytesIO()
    letters.plot(kind).savefig(image, format="png")
    assert len(image.getvalue()) > 5000


def test_willingness_is_the_steps_of_the_curve(fit):
    table, curve = fit.willingness([0, 5, 20]), fit.curve([0, 5, 20]).mean(["chain", "draw"])
    shares = table.pivot(index="group", columns="up_to", values="share")
    np.testing.assert_allclose(shares, np.diff(curve, prepend=0, append=1), atol=1e-3)


def test_compare_ranks_by_people_where_cells_would_mislead(waves, letters):
    fits = {
        "plain": fitted(waves),
        "true": letters,
        "coin too": fitted(waves, "letter", "minutes", "coin"),
    }
    table = bb.compare(fits)
    assert table.index[-1] == "plain"
    assert table.reading.str.startswith("Clearly worse").tolist() == [False, False, True]
    assert az.loo(fits["plain"].trace).elpd > az.loo(letters.trace).elpd

    # With so many people, leaving one out hardly moves a rate, so the scores follow from the rates.
    people = waves.loc[waves.index.repeat(waves.n)]
    done = people.groupby(level=0).cumcount() < people.done
    by_year = done.groupby([people.year, people.amount]).transform("mean")
    gain = stats.bernoulli.logpmf(done, by_year) - stats.bernoulli.logpmf(done, true_rate(people))
    assert table.difference["plain"] == pytest.approx(gain.sum(), abs=8)
    assert table.error["plain"] == pytest.approx(gain.std() * len(gain) ** 0.5, rel=0.1)
    with pytest.raises(bb.InputError, match="not of the same people"):
        bb.compare([letters, fitted(waves.iloc[1:])])


def test_each_term_is_a_named_variable_that_survives_saving(fit, letters, tmp_path):
    posterior = fit.trace["posterior"]
    assert posterior["effect_by_age"].dims == ("chain", "draw", "age")
    assert posterior["baseline_by_group_and_wave"].shape[2:] == (3, 6)
    assert posterior["baseline_by_amount"].amount.values.tolist() == [0, 2, 5, 10, 20]
    assert "baseline_by_age[60+]" in az.summary(fit.trace, var_names=["baseline_by_age"]).index
    assert letters.trace["posterior"]["baseline_by_minutes"].mean() == pytest.approx(
        -0.15, abs=0.04
    )
    letters.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bb.load_fit(tmp_path / "fit.nc").effects(), letters.effects())


@pytest.mark.parametrize("name", ["effect", "a/b", "wave", "chain"])
def test_a_column_may_have_any_name(name, tmp_path):
    rows = pd.DataFrame(
        {name: list("aabb"), "amount": [0, 5] * 2, "n": 80, "done": [9, 20, 30, 41]}
    )
    own = bb.fit_wta(rows, **COUNTS, groups=[name], seed=1)
    own.save(tmp_path / "fit.nc")
    assert bb.load_fit(tmp_path / "fit.nc").curve().equals(own.curve())


def test_covariates_and_overall_keep_to_what_was_tested(letters):
    for ask in (
        lambda **more: letters.curve([5], {"minutes": 30}, **more),
        lambda **more: letters.overall([100_000], **more),
    ):
        with pytest.raises(bb.InputError, match="outside the tested"):
            ask()
        assert np.isfinite(ask(extrapolate=True)).all()
    with pytest.raises(bb.InputError, match="minutes must be at least 0"):
        letters.curve([5], {"minutes": -5}, extrapolate=True)


def simple(amounts, n, done, **options):
    return bb.fit_wta(
        pd.DataFrame({"amount": amounts, "n": n, "done": done}), **COUNTS, seed=1, **options
    )


def test_without_an_unpaid_arm_lift_and_cost_are_over_the_least_amount():
    own = simple([5, 10], 8000, [4000, 4800])
    row, contrast = own.summary().iloc[-1], own.contrast(10, 5)
    assert (row.against, row.lift) == (5, pytest.approx(0.1, abs=0.004))
    assert row.cost_per_extra == pytest.approx((10 * 0.6 - 5 * 0.5) / 0.1, rel=0.04)
    assert contrast.mean() == pytest.approx(row.lift)
    assert contrast.std() == pytest.approx(np.sqrt((0.25 + 0.24) / 8000), rel=0.1)
    assert own.summary([5], against=10).lift.item() == pytest.approx(-row.lift)


def test_a_falling_curve_is_searched_from_the_other_end():
    falling = simple([5, 10, 20, 40], 400, [280, 240, 200, 140])
    with pytest.raises(bb.InputError, match="no willingness to accept"):
        falling.willingness()
    needed = falling.amount_needed([0.5, 0.9])
    assert needed.amount[0] == pytest.approx(20, abs=2)
    assert (needed.bound[0], needed.amount[1]) == ("at most", "not reached")


def test_a_steep_curve_is_believed_and_a_prior_that_forbids_it_is_caught():
    low, high = simple([0, 5], 50, [0, 49]).summary()[["rate_low", "rate_high"]].to_numpy().T
    assert ((low < [0.02, 0.96]) & (high > [0.02, 0.96])).all()
    narrow = bb.ModelPriors(effect_sd=0.3, effect_df=1000, amount_spread=0.01)
    stubborn = simple([0, 5], 50, [0, 49], priors=narrow)
    assert "outside the model's 90% intervals" in " ".join(stubborn.diagnostics().failures)
    said = next(own for own in stubborn.findings() if "prior-data conflict" in own)
    assert said.startswith("Response at 0 is about")


def test_thorntons_villages_widen_intervals_as_a_cluster_bootstrap_does():
    rows = pd.read_csv(bb.example_data("thornton"))
    columns = {"amount": "kwacha", "response": "collected", "trials": "offered"}
    plain, clustered = (
        bb.fit_wta(rows, **columns, cluster=name, seed=1).curve([0]) for name in (None, "village")
    )
    unpaid = rows.assign(
        offered=rows.offered * (rows.kwacha == 0), collected=rows.collected * (rows.kwacha == 0)
    )
    villages = unpaid.groupby("village")[["collected", "offered"]].sum().to_numpy()
    resampled = np.random.default_rng(1).choice(villages, (4000, len(villages))).sum(axis=1)
    bootstrap = resampled[:, 0] / resampled[:, 1]
    assert plain.std() < 0.9 * bootstrap.std() < clustered.std() < 1.25 * bootstrap.std()
    assert clustered.mean() == pytest.approx(bootstrap.mean(), abs=0.04)


def test_a_curve_with_clusters_is_for_the_population_and_not_the_middle_cluster():
    rng, homes = np.random.default_rng(1), np.arange(300).repeat(2)
    rate = expit(logit(0.1) + 1.2 * rng.normal(size=300)[homes] + np.tile([0, 0.7], 300))
    rows = pd.DataFrame(
        {"home": homes, "amount": [0, 5] * 300, "n": 10, "done": rng.binomial(10, rate)}
    )
    curve = bb.fit_wta(rows, **COUNTS, cluster="home", seed=1).curve().mean(["chain", "draw"])
    np.testing.assert_allclose(curve[0], rate.reshape(-1, 2).mean(axis=0), atol=0.015)


def test_large_clusters_count_by_their_people():
    """Ten large villages respond at 20%, and ninety small ones at 50%."""
    people, rate = np.repeat([300, 10], [20, 180]), np.repeat([0.2, 0.5], [20, 180])
    rows = pd.DataFrame({"village": np.arange(100).repeat(2), "amount": [0, 5] * 100, "n": people})
    rows["done"] = np.random.default_rng(1).binomial(people, rate)
    curve = bb.fit_wta(rows, **COUNTS, cluster="village", seed=1).curve()
    assert curve.mean() == pytest.approx(np.average(rate, weights=people), abs=0.025)


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "analyses" / "thornton.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=None, kernel_name="python3")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 4


def test_each_timing_is_costed_as_it_is_paid():
    rows = pd.DataFrame({"amount": [0, 10, 10], "when": ["", "prepaid", "promised"], "n": 20_000})
    own = bb.fit_wta(rows.assign(done=[4000, 6000, 6000]), **COUNTS, timing="when", seed=1)
    costs = [
        float(re.search(r"at ([\d.]+) per", said)[1]) for said in own.findings() if "cost" in said
    ]
    assert costs == pytest.approx([10 / 0.1, 3 / 0.1], rel=0.03)
    assert own.summary().cost_per_extra.iloc[-1] == pytest.approx(65, rel=0.03)
