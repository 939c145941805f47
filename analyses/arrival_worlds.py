"""Simulated studies without a frame, run one arrival at a time through a real ledger."""

import heapq
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesbandit as bb
from bayesbandit.frames.arrivals import expected_frame
from bayesbandit.study.frame_summary import build_targets

OPENS = datetime(2030, 5, 6, 15, tzinfo=UTC)
AGES = {"young": 0.3, "middle": 0.4, "old": 0.3}
MARGINS = {"age": AGES, "area": {"town": 0.55, "country": 0.45}}
MENU = [0.5, 1.5, 3, 6]


@dataclass
class Kind:
    """A study file, and how its world differs from it."""

    keys: dict = field(default_factory=dict)
    expected: int = 2500
    times_the_guess: float = 1.0
    burst: float = 0.0  # the share of arrivals that come in one
    burst_hours: float = 24.0  # their mean wait
    young_come_late: bool = False
    export_hours: float | None = None
    has_prior: bool = True
    drift: float = 0.0  # by how much every rate is higher at the start than at the end

    def study(self, folder):
        arrivals = {"expected": self.expected, "days": 7, "hold_minutes": 45}
        keys = {
            "currency": "USD",
            "budget": 0.7 * self.expected,
            "amounts": MENU,
            "payment": "promised",
            "contact_cost": 0,
            "pay_late": False,
            "seed": 1,
            "group_columns": ["age"],
            "groups": {name: {"target_share": share} for name, share in AGES.items()},
            "arrivals": arrivals | {"outcomes": "export" if self.export_hours else "live"},
        }
        study = bb.Study(**keys | self.keys)
        if self.has_prior:
            bb.published_prior(study, response=0.25).save(prior := Path(folder) / "prior.json")
            study = replace(study, prior=prior)
        return study


class World:
    """One study's rates and arrivals. The young are rare and unwilling."""

    def __init__(self, kind, study, seed):
        self.kind, self.study, rng = kind, replace(study, seed=seed), np.random.default_rng(seed)
        self.listed, self.frame = expected_frame(study)
        self.targets, self.rng = build_targets(self.listed, self.frame), rng
        groups = len(self.listed.groups)
        age = np.array([list(AGES).index(levels[0]) for levels in self.frame.levels])
        base = rng.normal(-1.1, 0.4) + np.array([-0.6, 0, 0.4])[age] + rng.normal(0, 0.2, groups)
        lift = rng.lognormal(0.3, 0.4) * rng.lognormal(0, 0.2, groups)
        amounts = np.array(MENU)
        self.rates = expit(base[:, None] + lift[:, None] * amounts / (amounts + 2)).clip(0, 0.84)

        mix = self.frame.cases * np.array([0.4, 1, 1.7])[age] * rng.lognormal(0, 0.3, groups)
        count = round(kind.expected * kind.times_the_guess * rng.lognormal(0, 0.15))
        group = rng.choice(groups, 2 * count, p=mix / mix.sum())
        wait = kind.burst_hours / 24 * np.where(kind.young_come_late & (age[group] == 0), 5, 1)
        day = np.where(rng.random(len(group)) < kind.burst, rng.exponential(wait) % 7, -1)
        day = np.where(day < 0, rng.uniform(0, 7, len(day)), day)
        awake = np.flatnonzero(rng.random(len(day)) < 0.6 + 0.4 * np.cos(2 * np.pi * day))[:count]
        order = awake[day[awake].argsort()]
        self.day, self.group = day[order] - day[order].min(), group[order]
        self.luck = rng.random(len(order)) - kind.drift * (1 - np.arange(len(order)) / len(order))

    def completes(self, arrival, offer):
        return self.luck[arrival] < self.rates[self.group[arrival], offer]

    def effective_size(self, came, offered, completed):
        """From the groups of those who came, of those with an offer, and of the completes."""
        came, offered, completed = (
            np.bincount(np.array(groups, int), minlength=len(self.rates))
            for groups in (came, offered, completed)
        )
        if not (completed @ self.targets.members).all():
            return 0.0
        return float(replace(self.targets, size=came).effective_size(completed, offered))

    def run(self, ledger, watch=lambda campaign, arrival: None):
        """The campaign once it is over. `watch` is called before each arrival."""
        campaign, under_way, done = bb.Campaign.create(ledger, self.study), [], []
        every = (self.kind.export_hours or np.inf) / 24
        next_export = every

        def report_until(day):
            nonlocal next_export
            while under_way and under_way[0][0] <= day:
                finished, case = heapq.heappop(under_way)
                done.append((case, "complete", (OPENS + timedelta(finished)).date()))
                if not self.kind.export_hours:
                    campaign.finish(case, at=OPENS + timedelta(finished))
            if day >= next_export:
                rows = pd.DataFrame(done, columns=["case_id", "outcome", "date"])
                campaign.record(rows, as_of=OPENS + timedelta(day))
                next_export = day + every

        for arrival, (day, group) in enumerate(zip(self.day, self.group, strict=True)):
            report_until(day)
            watch(campaign, arrival)
            levels = dict(zip(self.frame.columns, self.frame.levels[group], strict=True))
            answer = campaign.offer(f"a{arrival}", levels, at=OPENS + timedelta(day))
            if answer.status == "closed":
                break
            if answer.promised and self.completes(arrival, MENU.index(answer.promised)):
                minutes = min(self.rng.gamma(3, 4), 44)
                heapq.heappush(under_way, (day + minutes / 1440, answer.case_id))
        report_until(8)
        campaign.close(on=(OPENS + timedelta(8)).date())
        return campaign
