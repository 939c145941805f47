"""Decide what to pay survey respondents: learn from past waves, adapt within a budget.

Names are imported on first use, so that a field command never waits for the modelling stack.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
