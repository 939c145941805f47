"""The contract of a source of cases."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from bayesbandit._util.arrays import Floats, Mask
from bayesbandit.allocation.history import History
from bayesbandit.allocation.stacked import Stacked
from bayesbandit.study.study import Study


class Schedule(NamedTuple):
    """When a study's batches go out."""

    batches: int
    gap: int  # in days, like the window
    window: int
    has_follow_ups: bool

    @classmethod
    def from_study(cls, study: Study) -> Self:
        days = study.days_between_batches, study.response_window_days
        return cls(study.batches, *days, bool(study.follow_up))

    @property
    def batches_until_follow_up(self) -> int:
        """How many batches after a first offer its window has closed."""
        return -(-self.window // self.gap)

    def leaves_time_for_follow_up(self, batch: int) -> bool:
        """Whether the first offers of a batch, counted from 0, can still be followed up."""
        return self.has_follow_ups and batch + self.batches_until_follow_up < self.batches


@dataclass(frozen=True)
class Intake(Stacked):
    """The cases still to be had, in "tranches" that the solver plans for separately."""

    SHARED = ("mandatory", "followable")

    cases: Floats  # (tranche, group)
    mandatory: Mask  # (tranche,): invited whatever they cost; otherwise only if they are worth it
    followable: Mask  # (tranche,): their first offers leave time for a follow-up
    batches_left: int  # that could hold any offer, this one included
    share_ahead: Floats  # how much of the study could gain from what this batch teaches
    overhead: Floats  # what all cases, past and future, cost whether or not they get an offer
    current: int  # the tranche that this batch draws on
    due: float | None  # the share of its planned offers that goes out now; None leaves it to pacing
    mandatory_now: float  # the share of the uninvited that this batch must invite
    mandatory_later: float  # and the share of those then left that later batches must
    rounding_now: float  # the most that rounding can add to the least cost of this batch
    rounding_later: float  # and to that of all later ones


class CaseSource(Protocol):
    """Says which cases the rest of a study can draw on, and which it must.

    Follow-ups are not its concern: they follow from the history, whatever the source.
    """

    def intake(self, schedule: Schedule, history: History) -> Intake:
        """The cases as they stand on the day of the next batch."""
