"""What would each design have done with the people of a past wave?

Each design is fielded at the wave's own rates, and at those of bootstrap resamples of its people.
An adapting design finds the cells that were lucky, so its gain at the observed rates is too high.
The resamples show by how much, and the estimate and interval are the basic bootstrap's.
"""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats
from bayesbandit._util.display import amount_text, notebook_html
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold, listing
from bayesbandit.planning.designs import FLAT, Design
from bayesbandit.planning.simulator import Simulator
from bayesbandit.priors.prior import PAST_WAVES, Prior
from bayesbandit.study.study import Study

THIN = 30  # people in a cell, below which its own rate is not trusted
_RESAMPLES = 100


class PastWave(Protocol):
    """What `read_waves` gives."""

    @property
    def table(self) -> pd.DataFrame: ...

    @property
    def currency(self) -> str | None: ...

    @property
    def wave_totals(self) -> list[tuple[str, int, int]]: ...


@dataclass(frozen=True, repr=False)
class Replay:
    """A plan's designs, fielded on the people of a past wave.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per `design`: its `effective_n`, and its `gain` as a share of the best flat offer's.
        Each has a 90% interval, in ``_low`` and ``_high``, for the noise in the wave's own data.
        Also its `spend` and `overspend_chance` at the observed rates.
    best_flat : str
        The best in hindsight.
    thin_cells : pandas.DataFrame
        The `group`, `offer` and `people` of each cell that had too few to be trusted alone.
    people : int
        Those whose group and offer are in the study.
    verdict : str
    """

    table: pd.DataFrame
    best_flat: str
    thin_cells: pd.DataFrame
    people: int
    verdict: str

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.table.round(3).to_string(index=False)}"

    def _repr_html_(self) -> str:
        return notebook_html(self.verdict, self.table)


@dataclass(frozen=True)
class Counts:
    """A past wave, as tables (group, offer) of the study's."""

    people: Floats
    completes: Floats
    left_out: int  # people in other groups, or with other offers
    other_groups: list[str]

    @classmethod
    def from_wave(cls, wave: PastWave, study: Study, prior: Prior) -> Self:
        if not hasattr(wave, "wave_totals"):
            raise InputError("Give the wave to replay as `read_waves` returns it.")
        _check_unseen(wave, prior)
        if wave.currency and fold(wave.currency) != fold(study.currency):
            raise InputError(f"The wave is in {wave.currency}, and the study in {study.currency}.")
        rows, keys = (
            wave.table,
            [_key(one.prepaid, one.promised, one.let_pass) for one in study.all_offers],
        )
        if len(set(keys)) < len(keys):
            raise InputError(
                "A replay tells offers apart by their money alone, and some of the study's have "
                "the same. Replay a study with one offer for each amount."
            )
        offer = pd.Index(keys).get_indexer(_offer_keys(rows, study))
        group = pd.Index(map(fold, study.groups)).get_indexer(rows.group.map(fold))
        if (group < 0).all():
            raise InputError(
                f"The wave to replay has the groups {listing(rows.group.unique(), 4)}, and the "
                f"study {listing(study.groups, 4)}. Read it with the study's group columns."
            )
        used, tables = (group >= 0) & (offer >= 0), np.zeros((2, *study.offered.shape))
        for table, column in zip(tables, (rows.trials, rows.completes), strict=True):
            np.add.at(table, (group[used], offer[used]), column[used])
        names = np.array([one.name for one in study.all_offers])
        in_use = np.array([one in study.in_use for one in study.all_offers])
        lacking = [*names[in_use & ~tables[0].any(axis=0)]]
        lacking += [*np.array(list(study.groups))[~tables[0].any(axis=1)]]
        if lacking:
            raise InputError(
                f"The wave has nobody for {listing(repr(str(name)) for name in lacking)}. "
                "It needs people in each of the study's groups, and at each of its offers."
            )
        return cls(
            tables[0], tables[1], int(rows.trials[~used].sum()), [*rows.group[group < 0].unique()]
        )

    def rates(self, completes: Floats) -> Floats:
        """The rates for some completes (..., group, offer) among these people.

        A thin cell is filled up with imagined people, who answer as its group and offer suggest.
        """
        by_offer = completes.sum(axis=-2, keepdims=True) / self.people.sum(axis=0).clip(1)
        expected = (self.people * by_offer).sum(axis=-1, keepdims=True)
        level = (completes.sum(axis=-1, keepdims=True) + 1) / (expected + 1)
        imagined = (THIN - self.people).clip(0)
        return np.asarray(
            (completes + imagined * (level * by_offer).clip(0, 1)) / (self.people + imagined)
        )

    def resampled(self, count: int, rng: np.random.Generator) -> Floats:
        """Rates (resample, group, offer)."""
        people, observed = self.people.astype(np.int64), self.rates(self.completes)
        return self.rates(rng.binomial(people, observed, (count, *people.shape)).astype(float))


def _check_unseen(wave: PastWave, prior: Prior) -> None:
    if len(wave.wave_totals) > 1:
        names = listing(name for name, *_ in wave.wave_totals)
        raise InputError(f"A replay takes one wave, and this file has several: {names}.")
    if prior.waves is None and prior.source == PAST_WAVES:
        raise InputError(
            "This prior does not say which waves it has seen, so it may know the one to replay. "
            "Make it again, from a fit without that wave."
        )
    name, *totals = wave.wave_totals[0]
    for seen, *its_totals in prior.waves or ():
        if its_totals == totals or (fold(seen) == fold(name) != "all"):
            raise InputError(
                "The prior was learned from the wave to replay, which would flatter it. Fit the "
                "other waves alone, and make the prior from that fit."
            )


def _key(prepaid: Any, promised: Any, earlier: Any) -> str:
    """What names an offer. A first one has no `earlier` promise, or one below zero."""
    passed = "" if earlier is None or earlier < 0 else amount_text(earlier)
    return f"{amount_text(prepaid)} {amount_text(promised)} {passed}"


def _offer_keys(rows: pd.DataFrame, study: Study) -> list[str]:
    """Each row's `_key`. An amount of unknown timing is taken to be of the study's kind."""
    timing = rows.timing.where(rows.timing.isin(["prepaid", "promised"]), study.payment)
    is_prepaid = (timing == "prepaid") & ("prepaid" not in rows)
    prepaid = rows.get("prepaid", rows.amount * is_prepaid)
    earlier = rows.get("earlier", 0 * rows.amount - 1)
    return list(map(_key, prepaid, rows.amount * ~is_prepaid, earlier))


def replay(
    study: Study, counts: Counts, simulator: Simulator, designs: dict[str, Design], shown: list[str]
) -> Replay:
    """Field the designs, as they were chosen from the prior. The verdict names those `shown`."""
    waves, rng = len(simulator.rates), np.random.default_rng([simulator.seed, 4])
    # Each resample is fielded as often as the waves allow, and the observed rates a third as much.
    resamples = min(_RESAMPLES, waves)
    repeats, at_observed = waves // resamples, max(waves // 3, 2)
    observed = np.tile(counts.rates(counts.completes), (at_observed, 1, 1))
    rates = np.concatenate([observed, counts.resampled(resamples, rng).repeat(repeats, axis=0)])
    runs = {
        name: replace(simulator, rates=rates).run(design.problem, f"{name} again")
        for name, design in designs.items()
    }
    sizes = {
        name: np.append(
            its.effective_n[:at_observed].mean(),
            its.effective_n[at_observed:].reshape(resamples, repeats).mean(axis=1),
        )
        for name, its in runs.items()
    }
    flats = [name for name, design in designs.items() if design.effort == FLAT] or list(designs)
    best_flat = max(flats, key=lambda name: sizes[name][0])
    table = pd.DataFrame(
        {
            "design": name,
            **_bootstrap("effective_n", sizes[name].clip(1)),
            **_bootstrap("gain", sizes[name].clip(1) / sizes[best_flat].clip(1), less=1),
            "spend": its.spend[:at_observed].mean(),
            "overspend_chance": its.overspent[:at_observed].mean(),
        }
        for name, its in runs.items()
    )
    group, offer = np.nonzero((counts.people < THIN) & study.offered)
    thin = pd.DataFrame(
        {
            "group": np.array(list(study.groups))[group],
            "offer": np.array([one.name for one in study.all_offers])[offer],
            "people": counts.people[group, offer].astype(int),
        }
    )
    verdict = _verdict(table.set_index("design").loc[shown], best_flat, thin, counts)
    return Replay(table, best_flat, thin, int(counts.people.sum()), verdict)


def _bootstrap(name: str, values: Floats, less: float = 0) -> dict[str, float]:
    """The basic bootstrap, from a value at the observed rates and then one for each resample.

    It is on the log scale, so that no bound is impossible.
    """
    low, middle, high = np.quantile(values[0] ** 2 / values[1:], [0.05, 0.5, 0.95]) - less
    return {name: middle, f"{name}_low": low, f"{name}_high": high}


def _verdict(rows: pd.DataFrame, best_flat: str, thin: pd.DataFrame, counts: Counts) -> str:
    gains = " and ".join(
        f"{row.Index} gains {row.gain:+z.1%} ({row.gain_low:+z.0%} to {row.gain_high:+z.0%})"
        for row in rows.itertuples()
        if row.Index != best_flat
    )
    sentences = [
        f"Replayed on {counts.people.sum():,.0f} past answers, the best flat offer within your "
        f"risk is, in hindsight, {best_flat}."
    ]
    if gains:
        sentences.append(f"Over it, {gains}, with 90% intervals for the noise in those data.")
    if counts.left_out:
        sentences.append(f"{counts.left_out:,} answers to other offers or groups are left out.")
    if counts.other_groups:
        sentences.append(f"The study has no group {listing(map(repr, counts.other_groups), 4)}.")
    if len(thin):
        cells = listing(
            (f"{row.group} at {row.offer} ({row.people})" for row in thin.itertuples()), 6
        )
        sentences.append(
            f"{len(thin):,} cell(s) have under {THIN} people, and lean on the other answers of "
            f"their group and offer: {cells}."
        )
    return " ".join(sentences)
