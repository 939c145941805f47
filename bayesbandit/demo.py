"""The whole journey on Thornton's experiment, leaving every file to be opened and adapted."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbandit as bb

type Teller = Callable[[str | pd.DataFrame], None]

# The 27 amounts in five bands, each named by about its mean.
BAND_EDGES, MENU = [-1, 0, 50, 120, 200, 300], [0, 30, 100, 190, 270]
VALUE = 600
START = date(2027, 1, 4)
CASES_PER_GROUP = 600
ARRIVALS = 800
SEED = 1
REAL = "Real data: the odd-numbered villages of Thornton (2008), American Economic Review 98(5)."
SIMULATED = "A simulated study, made by the demo. Its prior is from real data (Thornton 2008)."


def run_demo(out: Path, tell: Teller) -> None:
    """Run the demo in a new or empty folder, passing sentences and tables to `tell`."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise bb.InputError(f"{out} is not an empty folder. Give the demo one of its own.")
    out.mkdir(parents=True, exist_ok=True)
    counts = pd.read_csv(bb.example_data("thornton"))

    tell(f"1. Fitting curves. {REAL}")
    bb.write_table(counts[counts.half == "odd"].drop(columns="half"), out / "past_wave.csv")
    fit = bb.fit_wta(
        out / "past_wave.csv",
        amount="kwacha",
        response="collected",
        trials="offered",
        groups=["age", "distance"],
        currency="MWK",
        seed=SEED,
    )
    fit.save(out / "fit.nc")
    prior = fit.warm_start(MENU)
    prior.save(out / "prior.json")
    bb.report(fit, out / "report.html", amounts=MENU, note=REAL)

    rates = held_out_rates(counts)
    tell(
        "2. Warm against cold starts: simulated offers at the even villages' real rates. With a "
        f"complete worth {VALUE} kwacha, the loss is in kwacha per offer against knowing the rates."
    )
    tell(_compare_policies(prior, rates))

    tell("3. Planning a study. From here on, the frame, budget and respondents are simulated.")
    (out / "study.toml").write_text(_study(prior).to_toml(), encoding="utf-8")
    plan = bb.plan(out / "study.toml", waves=400, budgets=[40_000, 80_000, 120_000, 160_000])
    bb.report(plan, out / "plan.html", note=SIMULATED)
    tell(plan.recommendation)

    tell("4. Fielding it through a ledger, with Thompson sampling to show how that works.")
    campaign = _field(out, rates)
    bb.report(campaign, out / "final_report.html", note=SIMULATED)
    bb.write_table(campaign.export_cases(), out / "simulated_cases.csv")
    bb.write_table(campaign.export_wave("simulated"), out / "simulated_wave.csv")
    tell(campaign.status().headline)
    tell(campaign.status().money)

    tell("5. A study with no frame. Simulated people come by themselves, most from nearby.")
    campaign = _take_arrivals(out, prior, rates)
    bb.report(campaign, out / "arrivals_report.html", note=SIMULATED)
    tell(campaign.status().headline)
    tell(campaign.status().tables[1])
    tell(f"Open report.html, plan.html, final_report.html and arrivals_report.html in {out}.")


def held_out_rates(counts: pd.DataFrame) -> pd.DataFrame:
    """The even villages' observed rates, group by menu amount."""
    even = counts[counts.half == "even"]
    cell = [
        even.age + " / " + even.distance,
        pd.cut(even.kwacha, BAND_EDGES, labels=MENU).astype(int),
    ]
    sums = even.groupby(cell)[["offered", "collected"]].sum()
    return (sums.collected / sums.offered).unstack()


def _compare_policies(prior: bb.Prior, rates: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for policy in ("thompson", "bayes-ucb"):
        for start, belief in [("cold", None), ("warm", prior)]:
            loss = [
                bb.simulate(
                    policy,
                    {group: truth.tolist()},
                    amounts=MENU,
                    prior=belief,
                    value=VALUE,
                    payment="promised",
                    horizon=100,
                    runs=200,
                    seed=SEED,
                ).regret.values[:, -1]
                / 100
                for group, truth in rates.iterrows()
            ]
            by_run = np.mean(loss, axis=0)
            rows.append((policy, start, by_run.mean(), by_run.std(ddof=1) / len(by_run) ** 0.5))
    return pd.DataFrame(rows, columns=["policy", "start", "loss_in_first_100_offers", "error"])


def _study(prior: bb.Prior) -> bb.Study:
    keys = f"""
        currency = "MWK"
        budget = 80000
        amounts = {MENU}
        payment = "promised"
        contact_cost = 10
        overspend_risk = 0.01
        batches = 6
        days_between_batches = 7
        response_window_days = 7
        pay_late = false
        reminders = []
        prior = "prior.json"
        seed = {SEED}
    """
    for group in prior.groups:
        keys += f'\n[groups."{group}"]\ntarget_share = 0.25\ncases = {CASES_PER_GROUP}'
    return bb.Study.from_toml(keys, Path("study.toml"))


def _field(out: Path, rates: pd.DataFrame) -> bb.Campaign:
    groups = np.repeat(rates.index, CASES_PER_GROUP)
    frame = pd.DataFrame({"case_id": [f"SIM{n:04d}" for n in range(len(groups))], "group": groups})
    bb.write_table(frame, out / "frame.csv")
    campaign = bb.Campaign.create(out / "study.db", out / "study.toml", out / "frame.csv")
    rng, rate, day = np.random.default_rng(SEED), rates.stack(), START
    for week in range(1, campaign.status().batches + 1):
        offers = campaign.assign(on=day, out=out / f"offers_{week}.csv")
        chance = rate[pd.MultiIndex.from_arrays([offers.group, offers.amount.astype(int)])]
        done = offers.case_id[rng.random(len(offers)) < chance.to_numpy()]
        dates = [day + timedelta(int(lag)) for lag in rng.binomial(6, 0.3, len(done))]
        outcomes = pd.DataFrame({"case_id": done, "outcome": "complete", "date": dates})
        bb.write_table(outcomes, out / f"outcomes_{week}.csv")
        day += timedelta(7)
        campaign.record(out / f"outcomes_{week}.csv", as_of=day)
    campaign.pay(on=day, out=out / "payout_1.csv")
    campaign.close(on=day)
    return campaign


def _take_arrivals(out: Path, prior: bb.Prior, rates: pd.DataFrame) -> bb.Campaign:
    keys = f"""
        currency = "MWK"
        budget = 15000
        amounts = {MENU}
        payment = "promised"
        contact_cost = 0
        prior = "prior.json"
        seed = {SEED}
        arrivals = {{ expected = 1000, days = 7, hold_minutes = 60 }}
    """
    for group in prior.groups:
        keys += f'\n[groups."{group}"]\ntarget_share = 0.25'
    study = out / "arrivals.toml"
    study.write_text(bb.Study.from_toml(keys, Path(study.name)).to_toml(), encoding="utf-8")
    campaign, rng = bb.Campaign.create(out / "arrivals.db", study), np.random.default_rng(SEED)
    lives_near = np.where(rates.index.str.endswith("near"), 3, 1)
    groups = rng.choice(rates.index, ARRIVALS, p=lives_near / lives_near.sum())
    for number, group in enumerate(groups):
        at = datetime.combine(START, time(), UTC) + timedelta(days=7 * number / ARRIVALS)
        offer = campaign.offer(f"SIM{number:04d}", {"group": group}, at=at)
        if offer.promised is not None and rng.random() < rates.loc[group, int(offer.promised)]:
            campaign.finish(offer.case_id, "complete", at=at + timedelta(minutes=5))
    campaign.close(on=START + timedelta(7))
    return campaign
