"""A report on many groups details the largest, and its tables have them all."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, run_weeks, study

SIZES = {f"g{number:02d}": 20 + number for number in range(40)}
LARGEST = set(list(SIZES)[-12:])
GROUPS = {name: {"target_share": 1 / 40, "cases": size} for name, size in SIZES.items()}
CELLS = pd.MultiIndex.from_product([SIZES, [0, 2.5, 10]], names=["group", "amount"]).to_frame(
    index=False
)


def a_fit(folder):
    invited = CELLS.group.map(SIZES)
    done = np.random.default_rng(1).binomial(invited, 0.2 + CELLS.amount / 50)
    columns = {"amount": "amount", "response": "done", "trials": "invited", "groups": ["group"]}
    return bb.fit_wta(CELLS.assign(invited=invited, done=done), **columns, seed=1)


def a_plan(folder):
    return bb.plan(study(groups=GROUPS, budget=3000), truth=CELLS.assign(rate=0.3), waves=4)


def a_study(folder):
    return run_weeks(campaign(folder / "study.db", groups=GROUPS, budget=3000), 2).results()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "heading", "table"),
    [
        (a_fit, "By group, in past waves", "groups"),
        (a_plan, "Response by design and group", "groups"),
        (a_study, "what each offer did, by group", "rates"),
    ],
)
def test_only_the_largest_are_detailed(tmp_path, make, heading, table):
    source = make(tmp_path)
    bb.report(source, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    section = page.partition(heading)[2].partition("</table>")[0]
    assert "the 12 largest of the 40 groups" in section
    assert set(re.findall(r"<td[^>]*>(g\d\d)<", section)) == LARGEST
    assert page.count("<img") <= 10
    bb.write_tables(source, tmp_path / "tables")
    assert set(pd.read_csv(tmp_path / "tables" / f"{table}.csv").group.dropna()) == set(SIZES)
