import json

import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb

ALPHA = np.array([[[2.0, 4.0]], [[20.0, 30.0]]])
PRIOR = bb.Prior(["Māori"], [0, 5], [0.3, 0.7], ALPHA, 50 - ALPHA, timing="prepaid", tested=(0, 5))


def test_updating_is_bayes_rule():
    evidence = stats.betabinom.pmf([1, 3], [10, 12], ALPHA, 50 - ALPHA).prod(axis=(1, 2)) * [
        0.3,
        0.7,
    ]
    posterior = PRIOR.update([[1, 3]], [[10, 12]])
    np.testing.assert_allclose(posterior.weights, evidence / evidence.sum())
    np.testing.assert_allclose(posterior.alpha, ALPHA + np.array([1, 3]))


def test_a_batch_equals_its_parts_and_one_cell_informs_another():
    first = PRIOR.update([[0, 0]], [[20, 0]])
    np.testing.assert_allclose(
        first.update([[2, 1]], [[5, 5]]).mean, PRIOR.update([[2, 1]], [[25, 5]]).mean
    )
    assert first.mean[0, 1] < PRIOR.mean[0, 1] / 2


def test_the_summary_describes_the_draws():
    draws, summary = PRIOR.draw(200_000, seed=1)[:, 0], PRIOR.summary()
    np.testing.assert_allclose(
        summary[["low", "high"]].T, np.quantile(draws, [0.05, 0.95], axis=0), atol=0.003
    )
    plain = stats.beta(summary.alpha, summary.beta)
    np.testing.assert_allclose(
        [plain.mean(), plain.std()], [draws.mean(axis=0), draws.std(axis=0)], atol=0.002
    )


def test_saving_loses_nothing(tmp_path):
    PRIOR.save(tmp_path / "p.json")
    assert bb.Prior.load(tmp_path / "p.json").to_json() == PRIOR.to_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PRIOR.to_json()[:90], "truncated"),
        ('{"a": 1}', "not a bayesbandit prior"),
        (json.dumps(json.loads(PRIOR.to_json()) | {"format_version": 99}), "newer format"),
        (json.dumps(json.loads(PRIOR.to_json()) | {"weights": [1, 1]}), "damaged"),
    ],
)
def test_bad_files_say_which_kind(tmp_path, text, message):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(bb.InputError, match=message):
        bb.Prior.load(tmp_path / "p.json")
