"""A study's design, laid out as arrays for the batch decision."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.money import in_units
from bayesbandit.allocation.forecast.delay_prior import DelayPrior
from bayesbandit.allocation.forecast.pooling import Pooling
from bayesbandit.allocation.forecast.tail import Mixture, with_tail
from bayesbandit.allocation.history import History
from bayesbandit.allocation.mailings import Mailings
from bayesbandit.allocation.objectives.base import Objective
from bayesbandit.allocation.objectives.effective_sample import EffectiveSample
from bayesbandit.allocation.sources.base import CaseSource, Schedule
from bayesbandit.allocation.sources.frame import FrameSource
from bayesbandit.allocation.stacked import ratio
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.priors.prior import Prior
from bayesbandit.study.frame_summary import Frame, build_targets
from bayesbandit.study.study import Study
from bayesbandit.study.targets import Targets


@dataclass(frozen=True)
class Problem:
    """What all the studies of one design share.

    A "choice set" is the offers among which some cases are randomised. Set 0 is the first offers,
    and set 1 + n the follow-ups for those who let first offer n pass.
    """

    rule: str  # a name in `rules.RULES`
    objective: Objective
    source: CaseSource
    schedule: Schedule
    targets: Targets
    menu: Mask  # (group, offer): what may be offered
    follows: Ints  # (offer,): the first offer that it follows, or −1
    # (group, offer): the least chances. Where a set's sum to 1 they never adapt. Otherwise they
    # hold for a case that is invited or, for follow-ups, for every case that stays silent.
    floor: Floats
    exploration_cost: float  # the share of the sample given up to raise floors of zero
    per_invitation: Floats  # (offer,): what is paid whatever the result
    per_complete: Floats  # (offer,): and on top of that for a complete
    mailings: Mailings
    reserve: float  # the share that a reminder which is not declared may add to the completes
    budget: float
    risk: float  # the accepted chance of passing the budget
    household_size: float  # of the average case
    prior: Mixture  # of the rate: the chance of a complete that counts, whenever it comes
    prior_sample_size: Floats  # (group,)
    pooling: Pooling | None  # how the rates of many thin groups move together
    delays: DelayPrior
    tuning: Tuning

    @classmethod
    def from_study(
        cls, study: Study, prior: Prior, frame: Frame | None = None, tuning: Tuning | None = None
    ) -> Self:
        """Lay a study out, with a prior that `prior_for` has matched to it."""
        frame, tuning = frame or Frame.from_counts(study), tuning or Tuning()
        per_invitation = np.array(
            [in_units(study.cost_per_invitation(o)) for o in study.all_offers]
        )
        per_complete = np.array([in_units(study.cost_per_complete(o)) for o in study.all_offers])
        most_cost = np.array([in_units(study.most_cost(o)) for o in study.all_offers])
        targets = build_targets(study, frame)
        return cls(
            rule=study.policy,
            objective=EffectiveSample(targets, tuning),
            source=FrameSource.from_study(study, frame, most_cost),
            schedule=Schedule.from_study(study),
            targets=targets,
            menu=study.offered,
            follows=study.follows,
            floor=_stated_floor(study, tuning),
            exploration_cost=tuning.exploration_cost if study.probability_floor is None else 0.0,
            per_invitation=per_invitation,
            per_complete=per_complete,
            mailings=Mailings.from_study(study),
            reserve=tuning.large_reminder * study.holds_for_a_reminder,
            budget=in_units(study.budget),
            risk=study.overspend_risk or 0.0,
            household_size=frame.household_size,
            prior=with_tail(prior, tuning),
            prior_sample_size=(prior.worth * study.offered).sum(axis=1),
            pooling=Pooling.from_study(study, frame, prior, tuning),
            delays=DelayPrior.from_study(study, tuning),
            tuning=tuning,
        )

    @cached_property
    def first_offers(self) -> int:
        return int((self.follows < 0).sum())

    @cached_property
    def per_silence(self) -> Floats:
        """(offer,): the cost if it is never answered, and so gets all its reminders."""
        return np.asarray(self.per_invitation + self.mailings.costs.sum(axis=1))

    @cached_property
    def most_cost(self) -> Floats:
        """(offer,): the cost if it is completed after the last of them."""
        return self.per_silence + self.per_complete

    @property
    def bill_is_uncertain(self) -> bool:
        return bool((self.most_cost > self.per_invitation).any())

    @cached_property
    def in_set(self) -> Floats:
        """(offer, choice set): 1 where the offer is in the set. A product with it sums by set."""
        return np.eye(1 + self.first_offers * self.schedule.has_follow_ups)[self.follows + 1]

    @cached_property
    def choice_sets(self) -> Ints:
        """(choice set, option): each set's offers, by rising `most_cost`, and then −1s."""
        by_cost = np.argsort(self.most_cost, kind="stable")
        sets = np.full((self.in_set.shape[1], np.bincount(self.follows + 1).max()), -1)
        for index, row in enumerate(sets):
            offers = by_cost[self.follows[by_cost] == index - 1]
            row[: len(offers)] = offers
        return sets

    def set_totals(self, table: np.ndarray) -> Floats:
        """For each entry of a table (..., offer), the sum over the offers of its choice set."""
        return np.asarray(table @ (self.in_set @ self.in_set.T))

    def set_shares(self, table: np.ndarray) -> Floats:
        """Each entry as a share of its choice set's total. A set of zeros stays so."""
        return np.asarray(ratio(table, self.set_totals(table)))

    def replaced(self, offers: Floats) -> Floats:
        """The first offers (..., offer) that the follow-ups among `offers` take the place of."""
        return np.asarray(offers @ (self.follows[:, None] == np.arange(len(self.follows))))

    @cached_property
    def adapts(self) -> Mask:
        """(group, offer): whether the floor of its choice set leaves any chance to give out."""
        return self.set_totals(self.floor) < 1 - 1e-9

    def with_only(self, offers: Mask) -> Self:
        """The same problem without some offers (offer,), which no case could have got."""
        prior, pooling, index = self.prior, self.pooling, np.append(offers.cumsum() - 1, -1)
        return replace(
            self,
            menu=self.menu[:, offers],
            follows=index[self.follows[offers]],
            floor=self.floor[:, offers],
            per_invitation=self.per_invitation[offers],
            per_complete=self.per_complete[offers],
            mailings=self.mailings._replace(follow=self.mailings.follow[offers]),
            prior=Mixture(prior.weights, *(table.compress(offers, 2) for table in prior[1:])),
            pooling=pooling
            and replace(pooling, start=pooling.start[:, offers], by_offer=pooling.by_offer[offers]),
        )

    def without_reminders(self, study: Study) -> Self:
        """The same problem if its study, which does not mention them, said that it sends none."""
        delays = DelayPrior.from_study(replace(study, reminders=()), self.tuning)
        return replace(self, reserve=0.0, delays=delays)

    def before_any_batch(self, cases: Floats, studies: int = 1) -> History:
        """The history of some studies with these cases (group,) that have not begun."""
        return History.empty(
            np.tile(cases, (studies, 1)), self.mailings.follow.shape, self.delays.edges
        )


def _stated_floor(study: Study, tuning: Tuning) -> Floats:
    fixed, same_set = study.fixed_chances, study.follows[:, None] == study.follows
    floor = study.offered * (study.probability_floor or 0.0)
    # Not following up is a choice too, so it keeps a part.
    most = tuning.most_of_even / np.maximum(study.offered.astype(float) @ same_set, 1)
    floor = np.where(study.follows < 0, floor, np.minimum(floor, most))
    return np.where(fixed @ same_set > 0, fixed, floor)
