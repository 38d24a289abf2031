from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from har.faults.evidence import UNSURE, Choice, Latch, Majority, Streak

FLAGS = st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=30).map(np.array)


@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (lambda: Streak(3, False), lambda flags: [flags[:, 0]]),
        (lambda: Majority(5, False), lambda flags: [flags[:, 0]]),
        (lambda: Latch(False), lambda flags: flags.T),
        (
            lambda: Choice(3, 1.5, 2.5, False),
            lambda flags: [np.c_[flags[:, 0] * 0.7, flags * 1.13 - [0.2, 0]]],
        ),
        (
            lambda: Choice(3, 1.5, 2.5, False, lead=0.85),
            lambda flags: [np.c_[flags[:, 0] * 0.7, flags * 1.13 - [0.2, 0]]],
        ),
    ],
    ids=["streak", "majority", "latch", "choice", "choice with a lead"],
)
@given(flags=FLAGS)
def test_a_second_at_a_time_gives_what_all_at_once_does(make, arguments, flags):
    live = make()
    verdicts = [live.advance(*arguments(flags[at : at + 1]))[0] for at in range(len(flags))]
    assert verdicts == make().advance(*arguments(flags)).tolist()


@given(seed=st.integers(0, 999))
def test_with_hindsight_a_choice_is_the_best_of_all_paths(seed):
    evidence = np.random.default_rng(seed).normal(0, 1.5, (5, 3))

    def worth(path):
        changes = np.count_nonzero(np.diff(path))
        return evidence[range(5), path].sum() - 2 * changes - 1 * bool(path[0])

    best = max(product(range(3), repeat=5), key=worth)
    assert tuple(Choice(3, 1, 2, True).advance(evidence)) == best


def test_a_choice_is_unsure_until_one_explanation_leads_its_rivals():
    evidence = np.tile([0, 1, 0.9], (8, 1))
    alike = np.array([[0, 1, 1], [1, 0, 0], [1, 0, 0]], bool)
    assert Choice(3, 4, 9, False, 1.5, alike).advance(evidence).tolist() == [
        0,
        0,
        -1,
        -1,
        -1,
        1,
        1,
        1,
    ]
    assert set(Choice(3, 4, 9, False, 1.5).advance(evidence)[2:]) == {UNSURE}
