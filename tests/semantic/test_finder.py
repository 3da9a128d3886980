import numpy as np

from semai_jax.semantic.finder import clarity, settle


def test_settling_clears_doubtful_specks_and_keeps_sure_detail():
    logits = np.full((24, 24), -8.0)
    logits[:, 20] = 8
    logits[:, :12] = 0.2 + 0.6 * (-1) ** np.arange(12)
    mask = settle(logits) > 0
    assert mask[:, :9].all()
    np.testing.assert_array_equal(mask[:, 14:], logits[:, 14:] > 0)


def test_clarity_is_the_sure_share_of_the_possible_subject():
    assert clarity(np.array([5.0, 1, 0, -1, -5])) == 0.25
    assert clarity(np.full(4, -5.0)) == 0
