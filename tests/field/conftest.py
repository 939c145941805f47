import numpy as np
import pytest

from bayesbandit.allocation.arrivals.decide import Outlook
from tests import arrivals


@pytest.fixture
def tens(monkeypatch):
    """Makes studies of arrivals that offer everyone 10, while a budget of 30 lasts."""
    monkeypatch.setattr(Outlook, "chances", lambda *_: np.ones((1, 1, 1)))
    keys = {"amounts": [10], "budget": 30, "groups": {}, "group_columns": None}
    return lambda path, **changes: arrivals.campaign(path, **keys | changes)
