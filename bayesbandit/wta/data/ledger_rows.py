"""A ledger as one of the past waves, under the names of the user's own columns."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesbandit._util.errors import InputError, argument
from bayesbandit.field.campaign import Campaign
from bayesbandit.tables.read import read_table
from bayesbandit.tables.table import ReadOptions, Table
from bayesbandit.wta.data.rows import Roles
from bayesbandit.wta.data.wave_files import WaveFile, with_column

_AS_IT_IS = ReadOptions(totals="keep", sentinels="keep")  # a ledger has neither


def ledger_table(file: WaveFile, roles: Roles, only_ledgers: bool) -> tuple[Table, Roles, str]:
    """Its finished batches as counts, the roles of their columns, and its currency."""
    campaign = Campaign.open(str(file.path))
    study, wave = campaign.study, campaign.export_wave().drop(columns="wave")
    if "promised" in wave:
        prepaid, promised = wave.prepaid, wave.promised
    else:
        prepaid, promised = (
            wave.amount * (study.payment == part) for part in ("prepaid", "promised")
        )
    if not roles.prepaid and ((prepaid > 0) & (promised > 0)).any():
        raise InputError(
            f"The offers in {file.path} had two parts. Name a column for the prepaid one with "
            f"{argument('prepaid')}."
        )
    if only_ledgers and not roles.prepaid:
        roles = replace(roles, timing="the ledger's timing")
    if not (roles.prepaid or roles.timing) and prepaid.any():
        raise InputError(
            f"{file.path} has prepaid offers. Say how the other files' amounts were paid with "
            f"{argument('timing')}."
        )

    own = {
        "amount": promised if roles.prepaid else prepaid + promised,
        "prepaid": prepaid,
        "timing": np.where(prepaid > 0, "prepaid", "promised"),
        "response": wave.pop("completed"),
        "trials": wave.pop("invited"),
        "batch": wave.pop("batch"),
        "earlier": wave.pop("earlier") if study.follow_up else np.nan,
    }
    table = file.adapted(replace(read_table(wave, [], _AS_IT_IS), source=str(file.path)))
    for role, values in own.items():
        table = with_column(table, f"the ledger's {role}", np.asarray(values))
    unused = [role for role in ("prepaid", "timing") if not getattr(roles, role)]
    named: Any = {role: f"the ledger's {role}" for role in own if role not in unused}
    return table, replace(roles, **named, failures=None, cluster=None, success=None), study.currency
