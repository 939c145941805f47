"""Ranking fits of the same people."""

import arviz as az
import pytest
from scipy import stats

import bayesbandit as bb
from tests.wta.helpers import fitted, letter_rate


@pytest.mark.slow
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
    gain = stats.bernoulli.logpmf(done, by_year) - stats.bernoulli.logpmf(done, letter_rate(people))
    assert table.difference["plain"] == pytest.approx(gain.sum(), abs=8)
    assert table.error["plain"] == pytest.approx(gain.std() * len(gain) ** 0.5, rel=0.1)
    with pytest.raises(bb.InputError, match="not of the same people"):
        bb.compare([letters, fitted(waves.iloc[1:])])
