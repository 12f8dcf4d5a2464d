import itertools
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

from edgewhale.config.mitigation import AlertsConfig, MitigationConfig
from edgewhale.errors import UsageError
from edgewhale.messages.mitigation import Verdict
from edgewhale.mitigation.alerts import MOST_CALLS, SpeciesAlert
from edgewhale.mitigation.counting import Rule
from edgewhale.mitigation.species import list_species
from tests.support.watch import NOON, call_at, default_models


class Right:
    def __init__(self, channels=1, **config):
        self.alert = SpeciesAlert("right", {"upcall": Rule(3, 900)}, AlertsConfig(**config))
        self.channels = channels
        self.seqs = itertools.count(1)
        self.sent = []

    def calls(self, *times_s, on=(1,), kind="right.upcall"):
        for at_s, channel in itertools.product(times_s, on):
            call = call_at(at_s + channel / 50, kind, channel=channel, seq=next(self.seqs))
            self.note(self.alert.detect(call, self.channels))
        return self

    def rule(self, of, verdict):
        return self.note(self.alert.rule_on(Verdict(of=of, verdict=verdict, by="Ana", seq=999)))

    def listen(self, from_s, to_s):
        return self.note(self.alert.listen(NOON + from_s, NOON + to_s))

    def note(self, alert):
        self.sent += [alert] if alert else []
        return self

    @property
    def levels(self):
        return [alert.level for alert in self.sent]


def test_a_first_call_is_possible_and_a_third_within_the_window_is_detected():
    first, second = Right().calls(0, 400, 890, 895).sent
    assert (first.level, first.calls, first.topic) == ("possible", [1], "alert.right")
    assert (second.level, second.calls) == ("detected", [1, 2, 3])
    assert second.reason == "3 upcalls within 15 min"
    assert (second.id, second.since) == (first.id, first.since)
    assert second.last_call.timestamp() == pytest.approx(NOON + 891.02)


def test_calls_spread_wider_than_the_window_are_only_possible():
    assert Right().calls(0, 500, 1000, 1500).levels == ["possible"]


def test_calls_reported_out_of_order_count_the_same():
    assert Right().calls(500, 0, 250).levels == ["possible", "detected"]


def test_a_call_without_a_rule_is_never_more_than_possible_and_helps_no_other():
    assert Right().calls(*range(0, 200, 5), kind="right.gunshot").calls(1, 9).levels == ["possible"]


def test_one_call_on_eight_channels_counts_once():
    right = Right(8).calls(0, 60, on=range(1, 9))
    assert right.levels == ["possible"]
    assert right.calls(120, on=range(1, 9)).sent[-1].calls == [1, 9, 17]


def test_stray_calls_on_different_channels_do_not_add_up():
    right = Right(8)
    for channel in range(1, 9):
        right.calls(20 * channel, 400 + 20 * channel, on=[channel])
    assert right.levels == ["possible"]


@pytest.mark.parametrize(
    ("channels", "hearing", "config", "needed"),
    [
        (1, 1, {}, 3),
        (2, 1, {}, 6),
        (3, 1, {}, 9),
        (8, 1, {}, 24),
        (8, 4, {}, 6),
        (8, 5, {}, 3),
        (8, 1, {"each_channel": True}, 3),
    ],
)
def test_a_whale_that_few_channels_hear_is_still_detected(channels, hearing, config, needed):
    right = Right(channels, **config).calls(*range(0, 300, 10), on=range(1, hearing + 1))
    assert (right.levels[-1], len(right.sent[-1].calls)) == ("detected", needed)


@pytest.mark.parametrize("channels", [2, 8])
@pytest.mark.parametrize(("bunches_an_hour", "bunch"), [(2, 1), (6, 1), (40, 1), (1, 7), (1, 30)])
def test_more_channels_of_chance_calls_raise_no_more_alerts(channels, bunches_an_hour, bunch):
    def raised(calls, among):
        right, count = Right(among), 0
        for at_s, channel in sorted(calls):
            if "detected" in right.calls(at_s, on=[channel]).levels:
                right, count = Right(among), count + 1
        return count

    rng, bunches = np.random.default_rng(0), 240 // bunch
    each = [
        [
            (at_s + 7 * n, channel)
            for at_s in rng.uniform(0, 3600 * bunches / bunches_an_hour, bunches)
            for n in range(bunch)
        ]
        for channel in range(1, channels + 1)
    ]
    alone = np.mean([raised(calls, 1) for calls in each])
    assert raised(itertools.chain(*each), channels) <= alone
    assert alone > 0


def test_only_seconds_listened_count_toward_expiry():
    right = Right().calls(0, 10, 20).listen(0, 1000).listen(90_000, 90_800)
    assert right.levels == ["possible", "detected"]
    state = right.alert.state(listening=True)
    assert state.quiet_listened_s == pytest.approx(1800 - 21.02)
    assert state.continuous_listening_s == pytest.approx(800)
    assert right.listen(90_800, 90_822).levels[-1] == "expired"
    assert right.sent[-1].reason == "no call in 30 min of listening"


def test_channels_listening_at_once_do_not_hurry_expiry():
    right = Right(8).calls(0)
    for _ in range(8):
        right.listen(1.02, 900)
    assert right.levels == ["possible"]
    assert right.listen(900, 902).levels == ["possible", "expired"]


def test_a_call_after_expiry_starts_a_new_alert():
    right = Right().calls(0).listen(0, 1000).listen(1000, 2000).calls(2000)
    assert right.levels == ["possible", "expired", "possible"]
    assert right.sent[2].id != right.sent[0].id
    assert right.sent[2].calls == [2]


def test_a_quiet_period_shorter_than_the_window_hides_no_detection():
    right = Right(possible_quiet_s=60)
    for at_s in (0, 200, 400):
        right.calls(at_s).listen(at_s, at_s + 200)
    assert right.sent[-1].level == "detected"
    assert right.sent[-1].calls == [1, 2, 3]


def test_rejected_calls_stop_counting_on_every_channel():
    right = Right(2).calls(0, 10, 20, on=(1, 2)).rule(6, "rejected")
    assert (right.sent[-1].level, right.sent[-1].calls) == ("possible", [1, 3])
    assert right.sent[-1].reason == "upcall rejected by Ana"
    assert right.rule(1, "rejected").rule(3, "rejected").levels[-1] == "expired"


def test_the_latest_verdict_stands():
    right = Right().calls(0).rule(1, "confirmed").rule(1, "rejected").rule(1, "confirmed")
    assert right.levels == ["possible", "confirmed", "expired", "confirmed"]


def test_rejecting_one_call_leaves_an_alert_that_the_rest_support():
    assert Right().calls(0, 10, 20, 30).rule(2, "rejected").levels == ["possible", "detected"]


@pytest.mark.parametrize(("quiet_s", "level"), [(1000, "confirmed"), (2000, "expired")])
def test_a_late_confirmation_raises_an_alert_only_if_one_would_still_stand(quiet_s, level):
    right = Right().calls(0).listen(0, quiet_s).rule(1, "confirmed")
    assert right.listen(quiet_s, quiet_s + 1).levels[-1] == level


def test_a_flood_of_another_call_type_hides_no_upcall():
    right = Right().calls(0, 1.5).calls(*range(2, 800, 2), kind="right.gunshot").calls(801)
    assert right.levels == ["possible", "detected"]


def test_endless_song_takes_bounded_memory_and_stays_confirmed():
    right = Right().calls(0).rule(1, "confirmed").calls(*range(10, 5000, 10)).rule(490, "rejected")
    assert len(right.alert.memory.calls) == MOST_CALLS
    assert right.levels == ["possible", "confirmed"]


def rules_under(**alerts):
    config = MitigationConfig.model_validate({"alerts": alerts})
    return {each.name: each.rules for each in list_species(default_models(), config)}


def test_the_default_rules_are_the_models_and_the_config_can_replace_them():
    assert rules_under()["right"] == {"upcall": Rule(3, 900)}
    assert list(rules_under()["fin"]) == ["pulse"]
    gunshots = {"call": "right.gunshot", "calls": 2, "window_s": 60}
    changed = rules_under(rule=[gunshots], possible_only=["right.upcall"])
    assert changed["right"] == {"gunshot": Rule(2, 60)}


def test_a_rule_for_a_call_that_no_model_detects_is_refused():
    with pytest.raises(UsageError, match=r'"right.upcal"; use one of right.upcall'):
        rules_under(rule=[{"call": "right.upcal", "calls": 2, "window_s": 60}])


def test_the_tables_on_the_mitigation_page_are_valid_and_its_rules_are_the_models():
    page = (Path(__file__).parents[2] / "docs" / "mitigation.md").read_text()
    tables = tomllib.loads("".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    assert list_species(default_models(), MitigationConfig.model_validate(tables))
    stated = {
        kind: Rule(int(calls), int(window) * (60 if unit == "minutes" else 1))
        for kinds, calls, window, unit in re.findall(r"\| (`.*`) \| (\d+) in (\d+) (\w+)", page)
        for kind in re.findall(r"`(.*?)`", kinds)
    }
    defaults = rules_under().items()
    assert stated == {
        f"{name}.{call}": rule for name, own in defaults for call, rule in own.items()
    }
