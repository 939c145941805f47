"""What a plan found."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from bayesbandit._util.display import notebook_html
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.files import PathLike, check_new, write_text
from bayesbandit._util.names import position
from bayesbandit.planning.precision import lesson
from bayesbandit.planning.replay import Replay
from bayesbandit.study.describing import HELD_FOR_A_REMINDER, reminders_text, risk_rests_on
from bayesbandit.study.study import Study

_WORTH_NAMING = 0.05  # offers with a smaller chance are left out of the summary of a mix


@dataclass(frozen=True, repr=False)
class Plan:
    """Designs compared on the same possible waves. Made by `plan`.

    A figure is a mean over waves. Its ``_low`` and ``_high`` hold 90% of them, and its
    ``_error`` is the mean's Monte Carlo error.

    Attributes
    ----------
    shares : dict
        Each group's share of the population. With margins, that of the raked frame.
    recommendation : str
    recommended, beside, own : str
        The design recommended; the best simpler one or, if a simple one is recommended, the best of
        the most demanding kind; and the one that the study file describes.
    adopted : str or None
        The design that meets `target_rate` and `precision`, or without them the recommended one.
        None if no design meets both.
    studies : dict
        For each design that can be fielded, the `Study` that does so.
    rates : pandas.DataFrame
        The response assumed for each group and offer; `source` and `conditions` are the prior's.
    precision : pandas.DataFrame
        By design, the `margin` within which the report will compare each offer with the
        reference: half of a 95% interval, in the median wave. It is infinite where there will be
        no estimate.
    precision_price, rate_target : str or None
        The answers to `precision` and `target_rate`. `rate_design` is the design for the latter.
    table : pandas.DataFrame
        A row per `design`: `effective_n`, `completes`, `response_rate`, `spend`,
        `overspend_chance` and `cost_per_effective`; the `uncovered_share` of the population, in
        groups without a complete; and the `worst_case`, the largest bill of any wave had everyone
        completed. Also the cases `never_invited`, and the `follow_ups` sent. A design that is not
        `within_risk` cannot pay for its release, and is never recommended.
    groups : pandas.DataFrame
        Cases invited, completes and the response rate, by design and group.
    chances : pandas.DataFrame
        By design, group and offer: the `offers` expected, and an invited case's `chance` of it.
        For a follow-up (`attempt` 2), that is the chance of one who let its first offer pass.
    safeguards : pandas.DataFrame
        What the floor and the overspend limit `cost` the study's design, in effective sample.
    pilot : pandas.DataFrame
        For a study of one batch: what a pilot would buy, should response be twice the forecast.
    budgets : pandas.DataFrame
        Effective sample size by budget and design, if budgets or a target were given.
    target_budget : float or None
        The budget that reaches `target_n`, if one does.
    target : str or None
        The same as a sentence.
    assumptions : list of str
        What the prior had to assume.
    what_if : pandas.DataFrame
        The main designs' `effective_n` and `spend`, should each of those be wrong.
    if_wrong : list of str
        A sentence for each that the recommendation or its forecast turns on.
    replay : Replay or None
        The designs on a past wave's people: its `table`, `thin_cells` and `verdict`.
    contacts : pandas.DataFrame
        For a study with reminders, by design and `contact`: how many are `sent`, their `cost`, and
        the `completes` whose last contact it is.
    effective_n_without_reminders : float or None
        If money is held for a reminder that the study does not mention: the most that the
        recommended design or the study's would reach with ``reminders = []``, at the same rates.
    """

    study: Study
    shares: dict[str, float]
    recommendation: str
    recommended: str
    beside: str
    own: str
    adopted: str | None
    studies: dict[str, Study]
    rates: pd.DataFrame
    source: str | None
    conditions: str | None
    precision: pd.DataFrame
    precision_price: str | None
    rate_design: str | None
    rate_target: str | None
    descriptions: dict[str, str]
    table: pd.DataFrame
    groups: pd.DataFrame
    chances: pd.DataFrame
    safeguards: pd.DataFrame
    pilot: pd.DataFrame
    budgets: pd.DataFrame
    target_budget: float | None
    target: str | None
    assumptions: list[str]
    waves: int
    from_truth: bool
    late_share: float
    seed: int
    what_if: pd.DataFrame
    if_wrong: list[str]
    replay: Replay | None
    contacts: pd.DataFrame
    effective_n_without_reminders: float | None

    @property
    def overview(self) -> pd.DataFrame:
        """The main columns of `table`."""
        sizes = ["effective_n", "effective_n_low", "effective_n_high", "effective_n_error"]
        return self.table[
            [
                "design",
                *sizes,
                "completes",
                "response_rate",
                "spend",
                "overspend_chance",
                "cost_per_effective",
            ]
        ]

    @property
    def offers(self) -> pd.DataFrame:
        """Who is offered what in the recommended design: a row per group, with its results."""
        return self.offers_in(self.recommended)

    def offers_in(self, design: str) -> pd.DataFrame:
        """The same for any design. An adaptive one's mix is the one expected over all batches."""
        chances = self.chances[
            (self.chances.design == design) & (self.chances.chance >= _WORTH_NAMING)
        ]
        unit = f" {self.study.currency}" if self.study.amounts else ""
        rows = list(chances.sort_values("chance", ascending=False, kind="stable").itertuples())
        named, mixes = {(row.group, row.offer) for row in rows}, defaultdict(list)
        first_of = {
            offer.name: self.study.menu[first].name
            for offer, first in zip(self.study.all_offers, self.study.follows, strict=True)
            if first >= 0
        }
        for row in rows:
            # A follow-up is named only after a first offer that is.
            if row.attempt == 1 or (row.group, first_of[row.offer]) in named:
                share = f" ({row.chance:.0%})" if row.chance < 0.995 else ""
                mixes[row.group, row.attempt].append(row.offer + unit + share)

        table = self.groups[self.groups.design == design].reset_index(drop=True)
        table["offered"] = ["; ".join(mixes[group, 1]) for group in table.group]
        table["follow_up"] = ["; ".join(mixes[group, 2]) for group in table.group]
        second = ["follow_up"] if self.study.follow_up else []
        return table[["group", "offered", *second, "invited", "completes", "response_rate"]]

    def write_study(self, path: PathLike, design: str | None = None) -> None:
        """Write a design, by default the `adopted` one, as a study file ready to field."""
        if not (design := design or self.adopted):
            raise InputError(
                f"No design does all that you asked, so {path} was not written. Ask for less, or "
                f"name one with {argument('design')}."
            )
        names = list(self.studies)
        study = self.studies[names[position(design, names, "design to field")]]
        file = check_new(path)
        write_text(file, study.to_toml(folder=file.parent))

    @property
    def lesson(self) -> str:
        """What the recommended design will teach about the offers."""
        return lesson(self.precision, self.recommended)

    @property
    def answers(self) -> list[str]:
        """Those to `target_n`, `target_rate` and `precision`."""
        return list(filter(None, [self.target, self.rate_target, self.precision_price]))

    @property
    def risk(self) -> str:
        """For the recommended design: the risk, what that rests on, and the worst-case bill."""
        return self.risk_of(self.recommended)

    def risk_of(self, design: str) -> str:
        """The same for any design."""
        study, row = (
            self.studies.get(design, self.study),
            self.table.set_index("design").loc[design],
        )
        if not (study.bill_is_uncertain and study.overspend_risk):
            return f"Batches are sized so that the budget cannot be passed. {risk_rests_on(study)}"
        return (
            "Batches are sized so that the chance of passing the budget is at most "
            f"{100 * study.overspend_risk:g}%. {risk_rests_on(study)} If everyone invited were to "
            f"complete, the bill could reach {row.worst_case:,.0f} {study.currency}."
        )

    @property
    def pilot_advice(self) -> str | None:
        """`pilot` as sentences."""
        if self.pilot.empty:
            return None
        single, piloted = self.pilot.itertuples()
        return (
            f"Were response twice the forecast, one batch would cost about "
            f"{single.spend_if_doubled:,.0f} and pass the budget in "
            f"{single.overspend_chance_if_doubled:.0%} of waves. With a pilot first (batches = 2, "
            f"{piloted.days_to_wait} days apart) that is {piloted.spend_if_doubled:,.0f} and "
            f"{piloted.overspend_chance_if_doubled:.0%}. If the forecast holds, the effective "
            f"sample goes from {single.effective_n:,.0f} to {piloted.effective_n:,.0f}."
        )

    @property
    def reminder_note(self) -> str | None:
        """The reminders and their cost or, if the study does not say, what saying would gain."""
        if len(self.contacts):
            rows = self.contacts[
                (self.contacts.design == self.recommended) & (self.contacts.day > 0)
            ]
            return (
                f"Cases that stay silent get {reminders_text(self.study)}. Expect to send "
                f"{rows.sent.sum():,.0f}, for {rows.cost.sum():,.0f} {self.study.currency} in all."
            )
        if (size := self.effective_n_without_reminders) is None:
            return None
        now = self.table.set_index("design").effective_n[self.recommended]
        gain = f"the effective sample could be {size:,.0f} and not {now:,.0f}"
        return (
            f"{HELD_FOR_A_REMINDER} With reminders = [] "
            f"{gain if size > 1.01 * now else 'little would change'}. If you do send them, list "
            "them under [[reminders]]: money is then held only until their effect is seen."
        )

    @property
    def coverage(self) -> str | None:
        """A sentence, if the recommended design is likely to leave groups without a complete."""
        share = self.table.set_index("design").uncovered_share[self.recommended]
        if share < 0.001:
            return None
        return (
            f"On average {share:.1%} of the population will be in groups without a complete. "
            "The effective sample describes only the rest."
        )

    @property
    def invitations(self) -> str | None:
        """A sentence, if the recommended design or the study file's would leave cases uninvited."""
        left, as_stated = self.table.set_index("design").never_invited[[self.recommended, self.own]]
        if max(left, as_stated) < 0.5:
            return None
        cases = sum(group.cases or 0 for group in self.study.groups.values())
        if left < 0.5:
            return f"Everyone is invited. The study file's design would leave {as_stated:,.0f} out."
        aside = f" ({as_stated:,.0f} with the study file's design)"
        return (
            f"About {left:,.0f} of the {cases:,} cases will never be invited"
            f"{aside * (self.own != self.recommended)}. To invite everyone, set release = [1]."
        )

    @property
    def notes(self) -> list[str]:
        """The sentences that qualify the recommendation."""
        sentences = [
            self.replay.verdict if self.replay else None,
            *self.assumptions,
            *self.if_wrong,
            self.risk,
            self.reminder_note,
            self.pilot_advice,
            self.coverage,
            self.invitations,
            self.lesson,
        ]
        return list(filter(None, sentences))

    def __repr__(self) -> str:
        offers, designs = (
            table.round(2).to_string(index=False) for table in (self.offers, self.overview)
        )
        return "\n\n".join([self.recommendation, offers, *self.answers, *self.notes, designs])

    def _repr_html_(self) -> str:
        rest = notebook_html(" ".join([*self.answers, *self.notes]), self.overview)
        return notebook_html(self.recommendation, self.offers) + rest
