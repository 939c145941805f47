"""The rules that propose a batch. base.py has the contract."""

from bayesbandit.allocation.rules.base import Rule
from bayesbandit.allocation.rules.bayes_ucb import BayesUCB
from bayesbandit.allocation.rules.budgeted_thompson import BudgetedThompson
from bayesbandit.allocation.rules.thompson import Thompson

# Plans compare all of these. Study files can name those that are also in `study.POLICIES`.
ADAPTIVE_RULES: dict[str, Rule] = {
    "budgeted-thompson": BudgetedThompson(),
    "thompson": Thompson(),
    "bayes-ucb": BayesUCB(),
}
# Under "uniform", `Problem.floor` fixes every chance, and the rule chooses only how many to invite.
RULES = ADAPTIVE_RULES | {"uniform": Rule()}
