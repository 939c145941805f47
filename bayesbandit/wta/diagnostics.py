"""Whether a fit can be trusted. Each check is a verdict and a plain sentence, from ArviZ."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit._util.display import notebook_html
from bayesbandit._util.errors import argument
from bayesbandit.wta.model.design import ModelData
from bayesbandit.wta.model.equations import EFFECTS

MAX_R_HAT = 1.01
MIN_ESS = 400
MIN_BFMI = 0.3
MAX_PARETO_K = 0.7
# The chance of so many misses, were one in ten to be expected. The model has seen these counts, so
# far fewer are. Two misses out of two must fail.
_TOO_MANY_OUTSIDE = 0.015
_CELLS_AT_ONCE = 250
MAX_SENSITIVITY = 0.05  # for power-scaling, from Kallioinen, Paananen, Bürkner and Vehtari (2023)
_RESTS_ON_PRIOR = "This conclusion rests on the prior, not your data."
_CONFLICT = (
    "The prior and your data both move this conclusion, and may disagree (a potential prior-data "
    "conflict). See whether a wider prior changes it."
)


class Check(NamedTuple):
    """One check. A "note" is worth knowing; only a "fail" blocks a warm start."""

    name: str
    verdict: Literal["pass", "note", "fail"]
    value: float
    sentence: str


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """The checks of a fit."""

    checks: list[Check]

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    @property
    def failures(self) -> list[str]:
        """What went wrong, and what to try."""
        return [check.sentence for check in self.checks if check.verdict == "fail"]

    @property
    def table(self) -> pd.DataFrame:
        """A row per check: its name, verdict, value and a sentence."""
        return pd.DataFrame(self.checks).rename(columns={"name": "check"})

    def __repr__(self) -> str:
        return "\n".join(f"{c.verdict:4}  {c.name}: {c.sentence}" for c in self.checks)

    def _repr_html_(self) -> str:
        return notebook_html("No check failed." if self.ok else "A check failed.", self.table)


def _check(
    name: str, value: float, held: bool, good: str, bad: str, otherwise: Any = "fail"
) -> Check:
    return Check(name, "pass" if held else otherwise, float(value), good if held else bad)


def _stored_measure(
    trace: xr.DataTree, group: str, measure: Callable[[xr.DataTree], xr.Dataset]
) -> xr.Dataset:
    """A measure of the trace, kept in it as a group, because a large fit's takes many seconds."""
    draws = trace["posterior"].dataset["baseline"].size  # a trace may have been cut since
    if group not in trace or trace[group].attrs.get("draws") != draws:
        trace[group] = measure(trace).assign_attrs(draws=draws)
    return trace[group].to_dataset()


def _convergence(trace: xr.DataTree) -> xr.Dataset:
    """The worst R-hat and effective sample sizes of any parameter."""
    from arviz_stats.base import array_stats

    figures = []
    for variable in trace["posterior"].data_vars.values():
        for parameter in np.moveaxis(variable.values.reshape(*variable.shape[:2], -1), 2, 0):
            draws = np.ascontiguousarray(parameter)
            if draws.any():  # a lone level, such as the only wave, is fixed at zero
                tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
                figures.append((array_stats.rhat(draws), array_stats.ess(draws), tail))
    r_hat, bulk, tail = np.transpose(figures)
    return xr.Dataset({"r_hat": r_hat.max(), "bulk_ess": bulk.min(), "tail_ess": tail.min()})


def sampler_checks(trace: xr.DataTree) -> list[Check]:
    """Whether the draws represent the posterior."""
    from arviz_stats.base import array_stats

    measured, stats = _stored_measure(trace, "convergence", _convergence), trace["sample_stats"]
    r_hat, bulk, tail = (measured[name].item() for name in ("r_hat", "bulk_ess", "tail_ess"))
    remedy = f"Try more draws ({argument('draws', 4000)}), or fewer group columns and covariates."
    divergences = int(stats["diverging"].sum())
    energy = np.min(array_stats.bfmi(stats["energy"].values))
    return [
        _check(
            "R-hat",
            r_hat,
            r_hat <= MAX_R_HAT,
            f"Independent runs of the sampler agree (largest R-hat {r_hat:.3f}).",
            f"Independent runs of the sampler disagree (R-hat {r_hat:.3f}). {remedy}",
        ),
        *(
            _check(
                f"{kind} ESS",
                size,
                size >= MIN_ESS,
                f"{what} rest on the equal of at least {size:,.0f} independent draws.",
                f"{what} rest on the equal of only {size:,.0f} independent draws. {remedy}",
            )
            for kind, what, size in [("bulk", "Estimates", bulk), ("tail", "Intervals", tail)]
        ),
        _check(
            "divergences",
            divergences,
            divergences == 0,
            "The sampler never lost its way (no divergences).",
            f"The sampler lost its way {divergences} time(s), so estimates may be biased. "
            f"Try another {argument('seed')}, smaller prior spreads, or fewer group columns.",
        ),
        _check(
            "energy",
            energy,
            energy >= MIN_BFMI,
            f"The sampler moved freely between likely and unlikely values (BFMI {energy:.2f}).",
            f"The sampler explored unlikely values poorly (BFMI {energy:.2f}). {remedy}",
        ),
    ]


@contextmanager
def known_arviz_warnings() -> Iterator[None]:
    """Hold back the warnings that users can do nothing with."""
    with warnings.catch_warnings():
        # High k is reported as a check, in plain words.
        warnings.filterwarnings("ignore", "Estimated shape parameter of Pareto")
        # ArviZ itself uses names that xarray is retiring.
        warnings.filterwarnings("ignore", r"Data\w+\.\w+ is deprecated", FutureWarning, "arviz_")
        yield


def cell_checks(trace: xr.DataTree) -> xr.Dataset:
    """Each cell's `pareto_k` from PSIS-LOO, and its count's 90% interval, `low` to `high`."""
    return _stored_measure(trace, "cell_checks", _cell_checks)


def _cell_checks(trace: xr.DataTree) -> xr.Dataset:
    from arviz_stats.base import array_stats

    densities, replicas = (
        trace[group].dataset["response"].values.reshape(-1, trace[group].sizes["cell"]).T
        for group in ("log_likelihood", "posterior_predictive")
    )
    found = np.empty((3, len(densities)))
    for start in range(0, len(densities), _CELLS_AT_ONCE):
        some = slice(start, start + _CELLS_AT_ONCE)
        with known_arviz_warnings():
            found[0, some] = array_stats.psislw(np.ascontiguousarray(densities[some], float))[1]
        counts = np.ascontiguousarray(replicas[some])
        found[1:, some] = np.quantile(counts, [0.05, 0.95], axis=1, method="inverted_cdf")
    columns = zip(("pareto_k", "low", "high"), found, strict=True)
    return xr.Dataset({name: ("cell", values) for name, values in columns})


def model_checks(trace: xr.DataTree) -> list[Check]:
    """Whether the model describes the data."""
    from scipy.stats import binom

    pareto_k, low, high = (cell_checks(trace)[name].values for name in ("pareto_k", "low", "high"))
    swaying, cells = int((pareto_k > MAX_PARETO_K).sum()), len(pareto_k)
    observed = trace["observed_data"]["response"].values
    outside = int(((observed < low) | (observed > high)).sum())
    return [
        _check(
            "LOO Pareto k",
            np.nanmax(pareto_k),
            swaying == 0,
            "No single cell of the data sways the fit (leave-one-out Pareto k at most 0.7).",
            f"{swaying} of {cells} cells each sway the fit (Pareto k above 0.7), as is usual when "
            "a wave has few arms. Judge forecasts by a backtest rather than by LOO.",
            otherwise="note",
        ),
        _check(
            "predictive fit",
            1 - outside / cells,
            binom.sf(outside - 1, cells, 0.1) > _TOO_MANY_OUTSIDE,
            f"{cells - outside} of {cells} observed counts lie in the model's 90% intervals.",
            f"{outside} of {cells} observed counts lie outside the model's 90% intervals. "
            "Something it was not told about moves response: name the wave, groups or covariates.",
        ),
    ]


class Conclusion(NamedTuple):
    """Something that a fit says."""

    name: str
    statement: str  # a sentence, with its figure
    draws: xr.DataArray


def log_prior(posterior: xr.Dataset, model_data: ModelData) -> xr.Dataset:
    """The top-level priors' log densities up to constants, for power-scaling.

    The priors that pool coefficients are left out, so that they are not scaled.
    """
    data = model_data.arrays
    densities, (df,) = {}, data.effect_df
    for name, mean, sd in zip(model_data.scalars, data.prior_mean, data.prior_sd, strict=True):
        square = ((posterior[name] - mean) / sd) ** 2
        densities[name] = -(df + 1) / 2 * np.log1p(square / df) if name in EFFECTS else -square / 2
    densities["spread"] = -0.5 * (posterior.spread / data.spread_scale) ** 2
    fixed = data.free_term.astype(int) - len(data.spread_scale)
    block_sd = np.full(len(data.reflection), np.inf)
    block_sd[data.free_block[fixed >= 0]] = data.fixed_sd[fixed[fixed >= 0]]
    sd = block_sd[data.block_end]
    unpooled = posterior.coefficient[..., np.isfinite(sd)] / sd[np.isfinite(sd)]
    densities["coefficient"] = -0.5 * (unpooled**2).sum("level")
    return xr.Dataset(densities)


def power_scaling(trace: xr.DataTree, conclusions: list[Conclusion]) -> pd.DataFrame:
    """How far each conclusion moves when the prior, or the data, count a little more or less."""
    import arviz_stats

    total = trace["log_likelihood"]["response"].sum("cell", dtype=float, skipna=False)
    scaled = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset({name: draws for name, _, draws in conclusions}),
            "log_prior": trace["log_prior"].to_dataset(),
            "log_likelihood": total.to_dataset(),
        }
    )
    with known_arviz_warnings():
        prior, data = (arviz_stats.psense(scaled, group=part) for part in ("prior", "likelihood"))
    rows = [(name, float(prior[name]), float(data[name]), said) for name, said, _ in conclusions]
    table = pd.DataFrame(rows, columns=["conclusion", "prior", "data", "statement"])
    return table.assign(reading=list(map(_reading, table.prior, table.data)))


def _reading(prior: float, data: float) -> str:
    """The diagnosis of ArviZ's `psense_summary`."""
    if prior < MAX_SENSITIVITY:
        return "This conclusion hardly depends on the prior."
    return _RESTS_ON_PRIOR if data < MAX_SENSITIVITY else _CONFLICT


def list_doubts(table: pd.DataFrame) -> list[str]:
    """A sentence on each conclusion that the prior moves, from the table of `power_scaling`."""
    moved = table[table.prior >= MAX_SENSITIVITY]
    return list(moved.statement + " " + moved.reading)


def sensitivity_check(table: pd.DataFrame) -> Check:
    sentence = " ".join(list_doubts(table))
    return Check(
        "prior sensitivity",
        "note" if sentence else "pass",
        float(table.prior.max()),
        sentence
        or "No main conclusion rests on the prior, or shows it in conflict with your data.",
    )
