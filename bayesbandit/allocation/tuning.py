"""Every constant that steers a decision, with its reason. analyses/tuning.py measures them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The constants of the batch decision. Tolerances of numerical methods stay with their code."""

    # Risk. The part of it for all batches but the last, which alone cannot be made up for later.
    early_risk_share: float = 0.03
    # Batches aim this share of the budget short. Where little of the bill is in doubt, a small bias
    # in the forecast would otherwise double the risk.
    cushion: float = 0.001
    # Below this risk of the cheapest batch, a dearer one may be safer: prepaid costs are certain.
    certain_overspend: float = 0.999

    # Pacing. The last batch is small beside the others: money held against its risk is never used.
    last_batch_size: float = 0.5
    # The most that goes out on the prior alone, which could be far too low.
    pilot_share: float = 1 / 3
    # Plans count on this share of the free money at least, so that no study stops on a guess.
    least_usable_share: float = 0.25
    # Under a hard cap, batches hurry if this share of the money would otherwise be left.
    stranded_share: float = 0.05

    # Exploration. The share of the effective sample that it may cost, unless the study sets a
    # floor. Dear offers also make the bill less certain, which brings the whole to about 2%.
    exploration_cost: float = 0.015
    # No floor that we choose is above this part of an even split, so that there is room to adapt.
    most_of_even: float = 0.5
    # Even a best offer costs something when forced on many: this part of its cost.
    least_regret: float = 0.02

    # Rules. Thompson's draws for a batch. More would only smooth the chances. With many groups
    # their noise evens out, and they take most of a plan's time.
    draws: int = 32
    draws_for_many_groups: int = 16
    # The share of its distance from the mean that a draw keeps: one batch is many offers, and so
    # needs less exploring than single draws give.
    draw_shrinkage: float = 0.3
    # Bayes-UCB plans a batch in slices, so that its optimism about an offer is used up.
    ucb_slices: int = 12
    # Raked weights depend on the plan, and the plan on them. Two rounds settle both.
    raking_rounds: int = 2
    raking_sweeps: int = 8

    # Rates. Waves unlike the past: a shift of the forecast in log-odds, and its chance each way.
    # However sure a forecast is, twice its odds keep about a 1% chance.
    outlying_waves: tuple[tuple[float, float], ...] = (
        (0.4, 0.02),
        (0.8, 0.005),
        (1.3, 0.0015),
        (1.9, 0.0005),
    )
    outlying_sigma: float = 0.2
    # The chance that groups and offers compare otherwise than in the past, and by how much in
    # log-odds; and the chance that the past says nothing at all.
    other_pattern_chance: float = 0.08
    other_pattern_sigma: float = 0.6
    vague_chance: float = 0.002
    # The chance that a wave's level is unlike its forecast, and the variance of its log if so.
    # Without it, a wave that responds poorly would be taken for a slow one.
    unlike_forecast: float = 0.1
    unlike_variance: float = 1.0
    # In completes: a wave may well respond half or twice as much as forecast. It judges silences.
    level_prior_size: float = 3.0
    # A component of the posterior is dropped, which saves most of the work, if its weight is
    # below this part of the accepted risk, or of 1%.
    negligible_component: float = 1e-3

    # Pooling. With fewer groups, each has enough cases to learn its own rates.
    many_groups: int = 12
    # A column with more levels is no help, and would make the regression slow.
    most_levels: int = 25
    # Standard deviations in log-odds: of the wave's level, of what the largest offer adds, of one
    # offer beyond that, and of a group column's level. A cold start knows less, so they are wider.
    warm_sigmas: tuple[float, ...] = (0.7, 0.5, 0.15, 0.12)
    cold_sigmas: tuple[float, ...] = (1.5, 1.0, 0.25, 0.4)
    # The same for what a cell has to itself. Each is tried, since the data can tell which fits.
    warm_cell_sigmas: tuple[float, ...] = (0.1, 0.2, 0.4)
    cold_cell_sigmas: tuple[float, ...] = (0.15, 0.35, 0.7)
    # The chance that the regression describes a wave better than the prior's tables do.
    warm_pooling_chance: float = 0.3
    cold_pooling_chance: float = 0.9

    # Delays, before the study. Medians run from under an hour to a multiple of a postal survey's.
    medians: int = 12
    postal_median_days: float = 12.0
    slowest_median: float = 3.0
    # By this multiple of that median, most unanswered invitations have been thrown away.
    forgotten_after: float = 4.0
    # A Weibull curve ends firmly, and a log-normal one trails off. Low shapes and high sigmas
    # start with a rush, as on the web; the others start slowly, as by post.
    weibull_shapes: tuple[float, ...] = (0.6, 0.8, 1.0, 1.25, 1.55, 2.0)
    log_normal_sigmas: tuple[float, ...] = (1.8, 1.3, 0.9, 0.6)
    # By post, next to nothing comes for up to this many days. Then a Weibull curve starts.
    days_in_the_post: float = 3.0
    postal_shapes: tuple[float, ...] = (0.8, 1.0, 1.25, 1.55)
    # A guess at the median is out by this much in its log, and sometimes says nothing at all.
    median_error: float = 0.35
    guess_is_wrong: float = 0.05
    # The completes that a surge still to come adds, as a share of those so far.
    surge_sizes: tuple[float, ...] = (0.0, 0.3, 0.8)
    surge_chances: tuple[float, ...] = (0.65, 0.25, 0.1)
    # Parts of a surge: stragglers, whom any smooth curve may miss, and a rush before a deadline.
    straggler_share: float = 0.05
    deadline_share: float = 0.2

    # Reminders. Most surveys send some, so if a study does not say, they are the rest of a surge.
    # The last goes out between these days: a postal survey's later than a web survey's.
    last_reminder_days: tuple[int, int] = (14, 35)
    # A large one, such as a paper form after letters with a link, adds half as many completes
    # again; this leaves a margin. Any declared one that has not been seen yet may be large.
    large_reminder: float = 0.55
    # If a study does not say, and pays late completes, one may come where no batch can see it.
    # Money is held as if that had this chance. No forecast counts on it.
    large_reminder_chance: float = 0.2
    # The completes that each declared reminder adds, as a share of the invitation's own.
    bump_sizes: tuple[float, ...] = (0.1, 0.25, 0.5)
    bump_chances: tuple[float, ...] = (0.3, 0.45, 0.25)
    # The relative error of what completes save in reminders, beyond that of the delays and rates.
    saving_error: float = 0.05

    # Delays, in the field. How far a day usually strays from a smooth curve: weekends, the post.
    day_roughness: float = 0.4
    deadline_roughness: float = 0.8  # and the last span before a deadline, however long it is
    # This first part of the days seen has no say in which curve is right. It shows how the
    # invitations travelled, and a curve that fitted only that would be sure of a wrong tail.
    ignored_start: float = 0.4
    # The chance that a span ignores the curve, as when a reminder falls in it, and its Beta then.
    odd_span_chance: float = 0.1
    odd_span_beta: tuple[float, float] = (0.5, 1.5)
    # A bump from this day on may be a reminder, and another like it may come within that gap.
    first_reminder_day: int = 3
    reminder_gap_days: int = 14
    # Money can bring completes sooner. In completes, the belief that all offers are equally quick.
    equal_speed_prior_size: float = 40.0
    # The rates are updated under each of a few scenarios, which differ by at least this much in
    # the log of the share of completes that are in. Curves with less chance are in none.
    delay_scenarios: int = 5
    finest_scenario: float = 0.02
    negligible_curve: float = 1e-5

    # Arrivals. A table of chances serves for this part of them, or of the days. It serves for fewer
    # at the start, when each teaches most, and near the end, when the money must come out even.
    table_share: float = 1 / 40
    table_share_of_past: float = 1 / 3
    table_share_of_rest: float = 1 / 8
    least_table: int = 10
    # No group's chance of an offer is below this part of the average arrival's.
    least_selection: float = 0.05
    # A group that is being turned away is taken in this much faster than it is needed, since its
    # arrivals may dry up and the money then go unspent.
    early_intake: float = 1.5
    # Exports should come before open offers hold this part of the money, so that none is refused.
    held_between_exports: float = 0.25
    # The delays' model counts in days. For arrivals, a hold is cut into this many in their place.
    ticks_in_a_hold: int = 14

    # The flow of arrivals. It is steady, or else some share of it is a burst that fades. The
    # burst's mean wait is between these parts of the study, and the quicker ones are less likely.
    steady_chance: float = 0.3
    burst_shares: tuple[float, ...] = (0.6, 0.9, 0.99, 0.999)
    burst_waits: tuple[float, float] = (1e-4, 1.0)
    # Standard deviations of the log of the flow: of the guess at its total, of the hour of the
    # day, of slow changes that fade over a third of the study, and of any one period.
    guess_sigma: float = 0.45
    daily_sigma: float = 0.5
    drift_sigma: float = 0.3
    drift_span: float = 1 / 3
    period_sigma: float = 0.15
    # In arrivals for each group: the belief that they come in the guessed shares.
    mix_prior_size: float = 2.0
    # How the log of a group's share may change each time the arrivals to come fall by a factor e.
    lateness_sigma: float = 0.4
