"""Keep a fit in one NetCDF file, with its data and settings."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import pandas as pd
import xarray as xr

from bayesbandit._util.errors import InputError, command
from bayesbandit._util.files import PathLike, check_format, existing, replacing, stored_kind
from bayesbandit.version import __version__
from bayesbandit.wta.data.cells import Cells
from bayesbandit.wta.model.priors import NORMAL_DF, ModelPriors

FORMAT = "bayesbandit fit"
# Format 1 has no prepaid part, follow-ups or clusters, and a flat posterior, which `Fit` names.
FORMAT_VERSION = 2


def describe(trace: xr.DataTree, cells: Cells, priors: ModelPriors, seed: int) -> None:
    """Put into the trace all that is needed to use it again."""
    # NetCDF restricts variable names, and users' headers may hold anything.
    columns = {
        f"column_{at}": ("cell", cells.table[name].to_numpy())
        for at, name in enumerate(cells.table)
    }
    trace["constant_data"] = xr.Dataset(columns, coords={"cell": cells.table.index.to_numpy()})
    about = {name: value for name, value in vars(cells).items() if name != "table"}
    settings = {
        "columns": list(cells.table),
        "cells": about,
        "priors": asdict(priors),
        "seed": seed,
    }
    trace.attrs.update(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        bayesbandit_version=__version__,
        data_hash=hashlib.sha256(cells.table.to_csv(lineterminator="\n").encode()).hexdigest(),
        settings=json.dumps(settings),
    )


def described(trace: xr.DataTree) -> tuple[Cells, ModelPriors, int]:
    """The cells, priors and seed that `describe` put into a trace."""
    settings, stored = json.loads(trace.attrs["settings"]), trace["constant_data"]
    table = pd.DataFrame(
        {name: stored[f"column_{at}"].values for at, name in enumerate(settings["columns"])}
    )
    about: dict[str, Any] = {
        name: tuple(value) if name.startswith("tested") else value  # JSON has no tuples
        for name, value in settings["cells"].items()
    }
    as_in_format_1 = {"effect_df": NORMAL_DF, "link_sd": 0, "shape_spread": 0}
    priors = ModelPriors(**as_in_format_1 | settings["priors"])
    return Cells(table, **about), priors, settings["seed"]


def write_trace(trace: xr.DataTree, path: PathLike) -> None:
    with replacing(path) as scratch:
        trace.to_netcdf(scratch, engine="h5netcdf")


def read_trace(path: PathLike) -> xr.DataTree:
    foreign = InputError(
        f"{path} is not a bayesbandit fit. {command('Fit.save', 'fit')} makes one."
    )
    if stored_kind(path) != "fit":
        raise foreign
    try:
        with xr.open_datatree(existing(path), engine="h5netcdf", phony_dims="sort") as trace:
            if trace.attrs.get("format") != FORMAT:
                raise foreign
            check_format(path, "fit", trace.attrs.get("format_version"), FORMAT_VERSION)
            described(trace)
            return trace.load()
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is a truncated or damaged fit: {error}") from None
