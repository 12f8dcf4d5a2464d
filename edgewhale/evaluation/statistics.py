"""Ranking figures, and exact 95% bounds for the small counts that whale calls come in."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv, gammaincinv


def share_interval(count: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's two-sided interval."""
    low = betaincinv(count, total - count + 1, 0.025) if count else 0.0
    high = betaincinv(count + 1, total - count, 0.975) if count < total else 1.0
    return float(low), float(high)


def count_upper_bound(count: int) -> float:
    """The one-sided bound on a Poisson mean: seeing none allows for three."""
    return float(gammaincinv(count + 1, 0.95))


def at_least(scores: Sequence[float], thresholds: Sequence[float]) -> list[int]:
    """How many of `scores` reach each threshold."""
    return [len(scores) - int(below) for below in np.searchsorted(np.sort(scores), thresholds)]


def area_under_curve(positives: Sequence[float], negatives: Sequence[float]) -> float:
    """The chance that a positive outscores a negative, a tie counting as half."""
    ranked = np.sort(negatives)
    beaten = np.searchsorted(ranked, positives) + np.searchsorted(ranked, positives, "right")
    return float(beaten.sum() / (2 * len(positives) * len(negatives)))


def average_precision(hits: Sequence[float], false: Sequence[float], labelled: int) -> float:
    """The precision at each hit's score, averaged over every labelled call. Not interpolated."""
    pairs = zip(at_least(hits, hits), at_least(false, hits), strict=True)
    return sum(right / (right + wrong) for right, wrong in pairs) / labelled
