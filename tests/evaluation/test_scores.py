import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from edgewhale.annotations.labels import Label, Recording
from edgewhale.detection.call import Call
from edgewhale.evaluation import statistics
from edgewhale.evaluation.coco import box_precision
from edgewhale.evaluation.matching import match
from edgewhale.evaluation.scores import Trial, score_trials


def label(start_s, sure=True):
    return Label("right", "upcall", start_s, start_s + 1, 100, 200, sure)


def call(start_s, score=0.9):
    return Call(1, "right", "upcall", score, start_s, start_s + 1, 100, 200, 10, "m")


def trial(labels, calls, complete_for=("right",)):
    facts = ("val", "g", 1800, 2000, "", frozenset(complete_for), "s", tuple(labels))
    return Trial(Recording(Path("a.wav"), *facts), calls)


def test_a_detection_answers_a_label_when_its_centre_is_within_half_a_second():
    pairs, unmatched = match([label(10), label(20)], [call(11), call(21.01)])
    assert [answer for _, answer in pairs] == [call(11), None]
    assert unmatched == [call(21.01)]


def test_a_call_is_found_once_and_neighbours_each_need_their_own_detection():
    assert match([label(10)], [call(10, 0.5), call(10.2)])[1] == [call(10, 0.5)]
    pairs, _ = match([label(10), label(11)], [call(10.9)])
    assert [answer for _, answer in pairs] == [None, call(10.9)]


def test_an_unsure_label_is_neither_hit_nor_miss():
    assert match([label(10, sure=False), label(20, sure=False)], [call(10)]) == ([], [])


def test_the_outcome_at_a_threshold_does_not_depend_on_weaker_detections():
    rng = np.random.default_rng(0)
    for _ in range(50):
        labels = [label(at, rng.random() < 0.8) for at in rng.uniform(0, 30, 12)]
        calls = [call(at, rng.random()) for at in rng.uniform(0, 30, 25)]
        every, strong = (
            score_trials([trial(labels, [c for c in calls if c.score >= low])], "right.upcall", 0.5)
            for low in (0, 0.5)
        )
        assert (every.found, every.false_alarms) == (strong.found, strong.false_alarms)


@pytest.fixture
def score():
    calls = [call(10, 0.9), call(50, 0.8), call(20, 0.7), call(60, 0.3), call(30, 0.2)]
    complete = trial([label(10), label(20), label(30), label(40)], calls)
    partial = trial([label(5)], [call(5), call(70)], complete_for=())
    return score_trials([complete, partial], "right.upcall", 0.5)


def test_false_alarms_count_only_where_every_call_is_listed(score):
    figures = score.as_json(worst=5)
    assert (figures["recall"]["count"], figures["recall"]["of"]) == (3, 5)
    assert (figures["precision"]["count"], figures["precision"]["of"]) == (2, 3)
    assert (figures["false_alarms"]["per_hour"], figures["false_alarms"]["hours"]) == (2, 0.5)
    assert figures["average_precision"] == pytest.approx((1 + 2 / 3 + 3 / 5) / 4)
    assert [each["start_s"] for each in figures["worst_misses"]] == [40, 30]
    assert [each["start_s"] for each in figures["worst_false_alarms"]] == [50]


@pytest.mark.parametrize(("per_hour", "found", "false"), [(0, 2, 0), (2, 3, 1), (9, 4, 2)])
def test_a_suggested_threshold_gives_what_it_promises(score, per_hour, found, false):
    point = score.point_for(per_hour)
    at_it = replace(score, threshold=point.threshold)
    assert (at_it.found, len(at_it.false_alarms)) == point[1:] == (found, false)


@pytest.mark.parametrize(("count", "total"), [(0, 4), (4, 4), (50, 53)])
def test_intervals_are_the_exact_ones(count, total):
    expected = stats.binomtest(count, total).proportion_ci()
    assert statistics.share_interval(count, total) == pytest.approx(tuple(expected))
    assert stats.poisson.cdf(count, statistics.count_upper_bound(count)) == pytest.approx(0.05)


def test_ties_earn_no_credit_by_their_order():
    assert statistics.area_under_curve([0, 0.5, 1], [0, 0.5]) == pytest.approx(4 / 6)
    assert statistics.average_precision([0.5], [0.5], labelled=1) == 0.5


def test_a_box_is_right_when_it_shares_half_of_its_union():
    def at_half(*calls):
        return box_precision([([label(10)], calls), ([], [])])["right"].at_half

    assert math.isclose(at_half(call(10.3)), 1)
    assert at_half(call(10.4)) == at_half(replace(call(10), species="fin")) == at_half() == 0
    assert math.isclose(at_half(call(20), call(10, 0.5)), 0.5)
