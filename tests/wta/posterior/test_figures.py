"""A fit's figures."""

import io

import numpy as np
import pytest

from bayesbandit.wta.posterior.figures import KINDS


@pytest.mark.parametrize("at", [None, {"letter": "none"}, {"minutes": 7}])
def test_dots_sit_on_the_curve_that_they_are_drawn_with(letters, at):
    dots = letters.observed(at)
    curve = letters.curve(dots.amount, at).mean(["chain", "draw", "group"]).values
    assert (abs(dots.adjusted - curve) < 2 * dots.error).all()
    if at is None:  # 5 was tried only in the good year, with a letter
        assert (dots.raw - curve)[1] > 0.08
    drawn = letters.plot(at=at).axes[0].collections[-1].get_offsets()
    np.testing.assert_allclose(drawn, dots[["amount", "adjusted"]])


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_is_one_call(letters, kind):
    image = io.BytesIO()
    letters.plot(kind).savefig(image, format="png")
    assert len(image.getvalue()) > 5000
