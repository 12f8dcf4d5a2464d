"""One species' alert: raised by calls, and lowered only by listening or by a person."""

import math
from collections.abc import Iterable, Mapping

from pydantic import BaseModel, Field

from edgewhale.config.mitigation import AlertsConfig
from edgewhale.messages.base import Place
from edgewhale.messages.detection import Detection
from edgewhale.messages.mitigation import Alert, AlertState, Level, Verdict
from edgewhale.mitigation.counting import HeardCall, Rule, find_same, meeting
from edgewhale.mitigation.times import utc

MOST_CALLS = 200
MOST_DETECTIONS = 20_000
"""An alert rests on its newest calls, so that a season of song takes no more room than an hour."""

_UNBROKEN_S = 0.25
_RISING = (None, "expired", "possible", "detected", "confirmed")


class AlertMemory(BaseModel):
    """What outlives a restart."""

    level: Level | None = None
    id: str = ""
    since: float = 0
    last_call: float = 0
    listened_s: float = 0
    calls: list[HeardCall] = Field(default_factory=list)


class SpeciesAlert:
    """Each method returns the `Alert` to publish, if the level changed."""

    def __init__(
        self,
        species: str,
        rules: Mapping[str, Rule],
        config: AlertsConfig,
        memory: AlertMemory | None = None,
    ) -> None:
        """`rules` is keyed by call, such as `upcall`. One without a rule is only `possible`."""
        self.memory = memory or AlertMemory()
        self._species = species
        self._rules = rules
        self._config = config
        self._unbroken_from = self._listened_to = -math.inf
        self._detections = sum(len(call.seqs) for call in self.memory.calls)
        self._quiet_from_s = self._last_standing_s()

    def detect(self, detection: Detection, among: int) -> Alert | None:
        """`among` is how many channels are listening for this species."""
        memory = self.memory
        channel = f"{detection.source}/{detection.channel}"
        new = HeardCall(
            call=detection.call,
            start=detection.start.timestamp(),
            end=detection.end.timestamp(),
            seqs={channel: detection.seq},
            among=max(1, among),
            listened_s=memory.listened_s,
        )
        call = find_same(memory.calls, new, self._config.same_call_s) or new
        if call is new:
            memory.calls.append(new)
        call.seqs[channel] = detection.seq
        self._detections += 1
        while len(memory.calls) > MOST_CALLS or self._detections > MOST_DETECTIONS:
            self._forget_one()
        if call.verdict == "rejected":
            return None
        call.current = True
        call.listened_s = self._quiet_from_s = memory.listened_s
        memory.last_call = max(new.end, memory.last_call) if self._raised else new.end
        if memory.level in ("detected", "confirmed"):
            return None
        if rule := self._rules.get(call.call):
            near = (known for known in memory.calls if abs(known.end - call.end) <= rule.window_s)
            if reason := self._rule_met(call.call, near, [channel]):
                return self._change("detected", reason, detection.place)
        return self._change("possible", f"{call.call} heard", detection.place)

    def rule_on(self, verdict: Verdict) -> Alert | None:
        """A verdict on one channel's detection is a verdict on the call."""
        memory = self.memory
        call = next((c for c in reversed(memory.calls) if verdict.of in c.seqs.values()), None)
        if call is None:
            return None
        before, call.verdict = call.verdict, verdict.verdict
        self._quiet_from_s = self._last_standing_s()
        # A `possible` alert may have expired while a `confirmed` one would still stand.
        recent = memory.listened_s - call.listened_s < self._config.quiet_s
        call.current |= recent and call.verdict == "confirmed"
        if not call.current:
            return None
        reason = f"{call.call} {verdict.verdict} by {verdict.by}"
        if not (standing := self._standing()):
            return self._change("expired", reason, verdict.place)
        memory.last_call = max(known.end for known in standing)
        level: Level = "possible"
        # The call that was confirmed may have aged out of the list.
        still_confirmed = memory.level == "confirmed" and before != "confirmed"
        if still_confirmed or any(known.verdict == "confirmed" for known in standing):
            level = "confirmed"
        else:
            channels = {channel for known in standing for channel in known.seqs}
            if any(self._rule_met(name, standing, channels) for name in self._rules):
                level = "detected"
        return self._change(level, reason, verdict.place)

    def listen(self, start: float, end: float) -> Alert | None:
        """Some channel's coverage was `ok` from `start` to `end`. Overlaps count once."""
        memory = self.memory
        if start > self._listened_to + _UNBROKEN_S:
            self._unbroken_from = start
        start = max(start, self._listened_to)
        self._listened_to = max(end, self._listened_to)
        if start < memory.last_call <= end:
            start = memory.last_call
        memory.listened_s += max(0, end - start)
        config = self._config
        limit_s = config.possible_quiet_s if memory.level == "possible" else config.quiet_s
        if memory.listened_s - self._quiet_from_s < limit_s:
            return None
        return self._expire(f"no call in {_duration(limit_s)} of listening")

    def adopt(self, alert: Alert) -> None:
        """Catch up with an alert that a run published after it last saved its memory."""
        memory = self.memory
        if alert.level == "expired":
            if memory.last_call <= alert.last_call.timestamp() + 0.01:
                self._expire(alert.reason)
        elif _RISING.index(alert.level) > _RISING.index(memory.level):
            memory.level, memory.id, memory.since = alert.level, alert.id, alert.since.timestamp()
            memory.last_call = max(memory.last_call, alert.last_call.timestamp())

    def clock_stepped_back(self) -> None:
        self._unbroken_from = self._listened_to = -math.inf

    def state(self, listening: bool) -> AlertState:
        """`listening` is whether any channel's coverage is `ok` now."""
        memory = self.memory
        unbroken = listening and math.isfinite(self._listened_to)
        return AlertState(
            level=memory.level,
            id=memory.id or None,
            since=utc(memory.since) if memory.level else None,
            last_call=utc(memory.last_call) if memory.level else None,
            call_count=len(self._standing()),
            quiet_listened_s=memory.listened_s - self._quiet_from_s,
            continuous_listening_s=self._listened_to - self._unbroken_from if unbroken else 0,
        )

    @property
    def _raised(self) -> bool:
        return self.memory.level not in (None, "expired")

    def _forget_one(self) -> None:
        """The oldest of the commonest type, so that piling taken for gunshots evicts no upcall."""
        names = [call.call for call in self.memory.calls]
        oldest = names.index(max(dict.fromkeys(names), key=names.count))
        self._detections -= len(self.memory.calls.pop(oldest).seqs)

    def _expire(self, reason: str) -> Alert | None:
        alert = self._change("expired", reason) if self._raised else None
        for call in self.memory.calls:
            call.current = False
        return alert

    def _standing(self) -> list[HeardCall]:
        return [call for call in self.memory.calls if call.current and call.verdict != "rejected"]

    def _last_standing_s(self) -> float:
        calls = self.memory.calls
        return max((call.listened_s for call in calls if call.verdict != "rejected"), default=0)

    def _rule_met(self, name: str, calls: Iterable[HeardCall], channels: Iterable[str]) -> str:
        rule = self._rules[name]
        counted = (call for call in calls if call.call == name and call.verdict != "rejected")
        run = meeting(rule, counted, channels, self._config.each_channel)
        for call in run:
            call.current = True
        return f"{len(run)} {name}s within {_duration(rule.window_s)}" if run else ""

    def _change(self, level: Level, reason: str, cause: Place | None = None) -> Alert | None:
        memory = self.memory
        if level == memory.level:
            return None
        standing = self._standing()
        if cause and not self._raised:
            memory.id = f"{self._species}-{cause.journal}-{cause.seq}"
            memory.since = min(call.start for call in standing)
        memory.level = level
        return Alert(
            id=memory.id,
            species=self._species,
            level=level,
            since=utc(memory.since),
            last_call=utc(memory.last_call),
            calls=sorted(min(call.seqs.values()) for call in standing),
            reason=reason,
        )


def _duration(seconds: float) -> str:
    return f"{seconds:g} s" if seconds % 60 else f"{seconds / 60:g} min"
