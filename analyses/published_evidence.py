"""Fit the published prior's numbers, and test them on each study when it is left out.

    python analyses/published_evidence.py singer.csv doorstep.csv

singer.csv has the arms of Singer et al. (1999): survey, dollars, timing, invited, responded.
doorstep.csv has the homes of DellaVigna, List, Malmendier and Rao (2012, 2017): wave, dollars,
minutes, flyer, completed. docs/first-study.md cites the files that they are made from.
Thornton's data are included.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import show
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp

import bayesbandit as bb
from bayesbandit.wta.published.evidence import Evidence, dose_response, draw_studies, effect

# Into today's dollars, roughly. Singer's are taken to be of 1999, and the doorstep surveys' of
# 2010. A hundred kwacha was about a day's wage, which is taken to be like 200 dollars.
WORTH = {"singer": 1.9, "doorstep": 1.45, "thornton": 2.0}
# Edwards et al. (2005): by post, each cent up to 50 multiplied the odds by 1.012. Those cents are
# taken to be worth three today, and the trials' response without them to be 45%.
MAIL_LIFT, MAIL_DOLLARS, MAIL_RESPONSE = 50 * np.log(1.012), 1.5, 0.45
# Nearly all these studies are older US surveys with interviewers. Left to themselves they give a
# spread of 0.36 and no chance that money fails. Surveys at large differ more, so these are floors.
LEAST_SPREAD, LEAST_NOISE = 0.6, 0.1
START = Evidence(-1.5, -1.0, 0.0, 0.7, 0.15, -1.0, 0.05)
STUDIES = draw_studies(np.random.default_rng(1), 1500)


def list_arms(singer, doorstep):
    """A row per arm. Arms are compared within a `block`, and a `study` is left out as a whole."""
    surveys = pd.read_csv(singer).rename(columns={"responded": "done"})
    surveys = surveys.assign(
        source="singer", study=surveys.survey, block=0, prepaid=surveys.timing == "prepaid"
    )
    # Money cannot work on those who hear of it only after opening the door, so they are left out.
    homes = pd.read_csv(doorstep).query("flyer != 'none'")
    homes = (
        homes.groupby(["wave", "minutes", "flyer", "dollars"])
        .completed.agg(invited="size", done="sum")
        .reset_index()
    )
    homes = homes.assign(
        source="doorstep",
        study=homes.wave,
        block=homes.flyer + homes.minutes.astype(str),
        prepaid=False,
    )
    people = pd.read_csv(bb.example_data("thornton"))
    people = (
        people.assign(paid=people.kwacha * people.offered)
        .groupby(pd.cut(people.kwacha, [-1, 0, 20, 50, 120, 200, 300]))[
            ["paid", "offered", "collected"]
        ]
        .sum()
    )
    people = people.assign(
        dollars=people.paid / people.offered, invited=people.offered, done=people.collected
    )
    people = people.assign(source="thornton", study=0, block=0, prepaid=False)

    arms = pd.concat([surveys, homes, people], ignore_index=True)
    yes, no = arms.done + 0.5, arms.invited - arms.done + 0.5
    arms = arms.assign(
        dollars=arms.dollars * arms.source.map(WORTH),
        seen=np.log(yes / no),
        variance=1 / yes + 1 / no,
    )
    arms = arms.assign(study=arms.source + arms.study.astype(str), block=arms.block.astype(str))
    arms = arms[arms.groupby(["study", "block"]).dollars.transform("nunique") > 1]
    return arms.sort_values(["study", "block", "dollars"], ignore_index=True)


class Arms:
    """Those rows as arrays. The first arm of a block is the one with the least money."""

    def __init__(self, table):
        self.table, block = table, table.groupby(["study", "block"]).ngroup().to_numpy()
        self.in_block = block[:, None] == np.unique(block)
        self.first = self.in_block.argmax(axis=0)[block]
        self.study = pd.get_dummies(table.study.iloc[np.unique(self.first)]).to_numpy(float)
        self.seen, self.variance = table.seen.to_numpy(), table.variance.to_numpy()

    def lifts(self, evidence):
        size = effect(evidence, STUDIES, self.seen[self.first], self.table.prepaid.to_numpy())
        return size * dose_response(evidence, STUDIES, self.table.dollars.to_numpy())

    def log_likelihood(self, evidence):
        """With each block's own baseline integrated out under a flat prior."""
        left, weight = self.seen - self.lifts(evidence), 1 / (self.variance + evidence.arm_noise**2)
        totals = weight @ self.in_block
        squares = (weight * left**2) @ self.in_block - (
            (weight * left) @ self.in_block
        ) ** 2 / totals
        by_study = logsumexp(-squares @ self.study / 2, axis=0)
        return by_study.sum() + (np.log(weight).sum() - np.log(totals).sum()) / 2


def fitted(table, start):
    arms = Arms(table)

    def loss(numbers):
        evidence = Evidence(*numbers)
        # The data say little of the jump, so a weak prior keeps it from running off.
        return -arms.log_likelihood(evidence) + (evidence.jump_logit + 1) ** 2 / 2

    bounds = [(None, None)] * 3 + [(LEAST_SPREAD, 2), (LEAST_NOISE, 1), (None, None), (0, 1)]
    return Evidence(*minimize(loss, start[:7], bounds=bounds, tol=1e-5).x)


def held(table, evidence):
    """Whether each larger arm's gain over its block's first lies in the 90% forecast of it."""
    arms, rng = Arms(table), np.random.default_rng(1)
    lifts = arms.lifts(evidence)
    lifts += rng.normal(0, np.sqrt(arms.variance + evidence.arm_noise**2), lifts.shape)
    low, high = np.quantile(lifts - lifts[:, arms.first], [0.05, 0.95], axis=0)
    gain = arms.seen - arms.seen[arms.first]
    return table.assign(held=(low <= gain) & (gain <= high))[arms.first != np.arange(len(table))]


table = list_arms(*sys.argv[1:])
evidence = fitted(table, START)
by_post = np.median(
    effect(evidence, STUDIES, logit(MAIL_RESPONSE), True)
    * dose_response(evidence, STUDIES, MAIL_DOLLARS)
)
evidence = evidence._replace(mail_jump=MAIL_LIFT - by_post)
numbers = {name: round(float(value), 3) for name, value in evidence._asdict().items()}
(Path(__file__).parents[1] / "data" / "published_evidence.json").write_text(
    json.dumps(numbers, indent=2) + "\n"
)
print(numbers)
for response in (0.2, 0.6):
    gains = (
        expit(logit(response) + effect(evidence, STUDIES, logit(response), np.array([False, True])))
        - response
    )
    print(
        f"At {response:.0%}, $10 promised and prepaid add",
        np.quantile(100 * gains, [0.05, 0.5, 0.95], axis=0).T.round(1).tolist(),
        flush=True,
    )

left_out = pd.concat(
    held(arms, fitted(table[table.study != name], evidence))
    for name, arms in table.groupby("study")
)
show(
    left_out.groupby("source")
    .agg(studies=("study", "nunique"), arms=("held", "size"), held=("held", "mean"))
    .reset_index()
)
print(f"In all, {left_out.held.mean():.1%} of {len(left_out)} arms.")
