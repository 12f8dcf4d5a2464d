import numpy as np
import pytest

from edgewhale.audio.ring import Ring


def test_whatever_still_fits_reads_back_as_it_was_written():
    rng = np.random.default_rng(0)
    audio = rng.standard_normal((3, 5000), np.float32)
    ring, head = Ring(3, 97), 0
    while head < 4900:
        count = rng.integers(0, 98)
        ring.write(slice(0, 1), head, audio[:1, head : head + count])
        ring.write(slice(1, 3), head, audio[1:, head : head + count])
        head += count
        start, end = np.sort(rng.integers(max(0, head - 97), head + 1, 2))
        np.testing.assert_array_equal(ring.read(slice(1, 3), start, end), audio[1:, start:end])


def test_more_than_it_holds_is_refused():
    with pytest.raises(ValueError, match="don't fit"):
        Ring(1, 10).read(slice(0, 1), 0, 11)
