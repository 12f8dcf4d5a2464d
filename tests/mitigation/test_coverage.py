import numpy as np
import pytest

from edgewhale.config.mitigation import MitigationConfig
from edgewhale.mitigation import pictures
from edgewhale.mitigation.coverage import Ear
from edgewhale.mitigation.masking import MaskingRule
from edgewhale.mitigation.species import list_species
from edgewhale.mitigation.spectrograms import LEASE_S, MOST_CHANNELS, Leases
from tests.support.watch import NOON, RATE_HZ, default_models, hiss


def new_ear(channels=1, source_rate_hz=2000, sensitivity_db=None, leases=None, **masking):
    config = MitigationConfig.model_validate({"masking": masking})
    species = list_species(default_models(), config)
    shared = sensitivity_db, species, config.masking, leases or Leases()
    return Ear("bow", range(1, channels + 1), source_rate_hz, RATE_HZ, *shared)


def after(ear, samples, species="right", **options):
    ear.note(ear.hear(samples, NOON, **options).stretches[-1])
    return [row[species] for row in ear.coverage()]


def tone(seconds, hz, amplitude):
    phase = 2 * np.pi * hz * np.arange(seconds * RATE_HZ) / RATE_HZ
    return (amplitude * np.sin(phase)).astype("f4")


def test_a_channel_is_deaf_then_warming_then_ok_and_warms_again_after_a_gap():
    ear = new_ear()
    assert set(ear.coverage()[0].values()) == {"deaf"}
    assert after(ear, hiss(1), fresh=True) == ["warming"]
    assert after(ear, hiss(3)) == ["ok"]
    assert after(ear, hiss(1), fresh=True) == ["warming"]
    ear.fall_silent()
    assert (ear.coverage()[0]["right"], ear.noise_db()) == ("deaf", [None])


def test_unsupported_shed_faulty_and_silent_channels_are_not_ok():
    assert after(new_ear(source_rate_hz=250), hiss(5)) == ["unsupported"]
    assert after(new_ear(source_rate_hz=250), hiss(5), "fin") == ["ok"]
    assert after(new_ear(), hiss(5), "fin", shed={"fin"}) == ["shed"]
    samples = hiss(5, channels=3) * np.array([[1], [1], [0]], "f4")
    faulty = np.array([False, True, False])
    assert after(new_ear(3), samples, faulty=faulty) == ["ok", "deaf", "deaf"]


def test_a_rise_in_noise_masks_only_its_own_channel_until_it_passes():
    ear = new_ear(3)
    after(ear, hiss(30, channels=3))
    rises = 10 ** (np.array([[0], [5], [14]], "f4") / 20)
    assert after(ear, hiss(20, channels=3) * rises) == ["ok", "ok", "masked"]
    assert after(ear, hiss(20, channels=3)) == ["ok", "ok", "ok"]


def test_rumble_masks_fin_whales_and_not_right_whales():
    ear = new_ear()
    after(ear, hiss(30))
    spectrum = np.fft.rfft(hiss(20, -35))
    spectrum[:, 40 * 20 :] = 0
    after(ear, hiss(20) + np.fft.irfft(spectrum).astype("f4"))
    assert (ear.coverage()[0]["fin"], ear.coverage()[0]["right"]) == ("masked", "ok")


def test_a_loud_hum_or_a_thump_masks_nothing():
    ear = new_ear()
    after(ear, hiss(30))
    assert after(ear, hiss(20) + tone(20, 120, 0.03)) == ["ok"]
    assert after(ear, hiss(3, -20)) == ["ok"]


def test_noise_near_full_scale_or_over_a_ceiling_masks_from_the_start():
    assert after(new_ear(), hiss(5, -12)) == ["masked"]
    calibrated = {"sensitivity_db": -170, "above_db": {"right": 115}}
    assert after(new_ear(**calibrated), hiss(5, -58)) == ["ok"]
    assert after(new_ear(**calibrated), hiss(5, -48)) == ["masked"]


def test_a_day_long_storm_does_not_become_usual():
    rule, trusted = MaskingRule(1, 10, [np.inf]), np.array([True])
    for minute in range(25 * 60):
        rule.update(np.array([[-70 if minute < 60 else -50]], "f4"), 60, trusted)
    assert rule.masked.all()


@pytest.mark.parametrize(
    ("sensitivity_db", "level_db", "unit"), [(None, -23, "dBFS"), (-170, 147, "dB re 1 uPa")]
)
def test_levels_are_right_in_either_unit(sensitivity_db, level_db, unit):
    ear = new_ear(sensitivity_db=sensitivity_db)
    after(ear, tone(3, 100, 0.1)[None] + 0.2)
    assert (ear.noise_db(), ear.unit) == ([pytest.approx(level_db, abs=0.1)], unit)


def test_samples_that_are_not_numbers_leave_no_trace():
    ear = new_ear()
    after(ear, hiss(30))
    after(ear, hiss(2) * np.nan)
    assert after(ear, hiss(20)) == ["ok"]
    assert np.isfinite(ear.masking.usual_db).all()


def test_spectrograms_are_made_only_while_leased():
    now = [0.0]
    leases = Leases(lambda: now[0])
    ear = new_ear(2, leases=leases)

    def painted(**options):
        return [
            each.channel for each in ear.hear(hiss(2, channels=2), NOON, **options).spectrograms
        ]

    assert painted() == []
    leases.grant("bow", [2])
    assert painted() == [2]
    assert painted(pictures=False) == []
    now[0] += LEASE_S
    assert painted() == []
    assert len(leases.grant("bow", range(100))) == MOST_CHANNELS


@pytest.mark.parametrize("hz", [20, 150])
def test_a_live_spectrogram_puts_a_sound_at_its_time_and_pitch(hz):
    leases = Leases()
    leases.grant("bow", [1])
    ear, samples = new_ear(leases=leases), hiss(8)
    samples[0, 4000:5000] += tone(1, hz, 0.1) * np.hanning(1000)
    blocks = (ear.hear(samples[:, i : i + 500], NOON + i / RATE_HZ) for i in range(0, 8000, 500))
    messages = [message for block in blocks for message in block.spectrograms]
    first = messages[0]
    levels = np.frombuffer(b"".join(m.levels for m in messages), "u1").reshape(-1, first.rows)
    columns, rows = np.nonzero(levels == levels.max())
    assert first.start.timestamp() + columns.mean() * first.step_s == pytest.approx(
        NOON + 4.5, abs=0.07
    )
    assert pictures.row_hz(first.rows)[rows].mean() == pytest.approx(hz, rel=0.03)
    assert first.floor_db + first.step_db * np.median(levels) == pytest.approx(-60 - 27, abs=2)
