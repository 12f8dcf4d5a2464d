"""A subscriber's events as lines for a person to read."""

from collections import Counter

from edgewhale.messages.base import Message, StoredMessage, iso_utc
from edgewhale.messages.detection import Detection
from edgewhale.messages.health import Gap, Status
from edgewhale.messages.mitigation import Alert, Tally, Verdict
from edgewhale.stream.events import Event, Heard, Missed, Quiet, Received

_QUIET = {
    "silent": "nothing is coming; check that the daemon is running, and the address and keys",
    "refused": "it won't let this client in; check --server-key, --key and the node's read_keys",
}
_MISSED = {
    "pruned": "the journal no longer holds them",
    "unknown_place": "the journal doesn't reach the place that was asked for",
    "no_replay": "the replay socket doesn't answer; check --replay",
    "damaged": "the journal's copy is damaged",
}


def describe(event: Event) -> str | None:
    """None for an event that is not worth a line."""
    match event:
        case Received(message=message):
            text = _describe_message(message)
            line = text and _with_marks(text, message, event.catch_up)
        case Heard():
            line = f"{event.node.endpoint}: connected"
        case Quiet():
            line = f"{event.node.endpoint}: {_QUIET[event.reason]}"
        case Missed():
            what = "messages may be" if event.count is None else f"{event.count:,} messages"
            line = f"{event.node.endpoint}: {what} missed; {_MISSED[event.reason]}"
    # Names come from the network, and must not be able to drive the terminal.
    if line and not line.isprintable():
        line = "".join(letter if letter.isprintable() else "?" for letter in line)
    return line


def _with_marks(text: str, message: Message, catch_up: bool) -> str:
    number = f"#{message.seq}" if isinstance(message, StoredMessage) else ""
    origin = "" if message.origin == "live" else f"  [{message.origin}]"
    return f"{message.node} {number:<7} {text}{origin}{'  [catch-up]' if catch_up else ''}"


def _describe_message(message: Message) -> str | None:
    match message:
        case Detection():
            return (
                f"{iso_utc(message.start)}  {message.source}/{message.channel}  "
                f"{message.species + ' ' + message.call:<14}  score {message.score:.2f}  "
                f"{message.low_hz:.0f}-{message.high_hz:.0f} Hz  "
                f"{message.end_s - message.start_s:.1f} s  SNR {message.snr_db:.0f} dB"
            )
        case Alert():
            level = f"ALERT {message.species} {message.level}"
            return f"{iso_utc(message.last_call)}  {level}: {message.reason}"
        case Gap():
            seconds = (message.end - message.start).total_seconds()
            what = f"{message.source} was not heard for {seconds:,.1f} s"
            return f"{iso_utc(message.start)}  gap: {what} ({message.reason})"
        case Tally():
            calls: Counter[str] = Counter()
            for channel in message.channels:
                calls.update(channel.calls)
            return f"{iso_utc(message.end)}  tally: {_counted(calls) or 'no calls heard'}"
        case Verdict():
            return f"verdict: #{message.of} {message.verdict} by {message.by}"
        case Status():
            return _describe_status(message)
    return message.type if isinstance(message, StoredMessage) else None


def _describe_status(status: Status) -> str:
    deaf = Counter(c.reason or "no audio" for c in status.channels if not c.listening)
    listening = len(status.channels) - deaf.total()
    impaired = Counter(c.reason for c in status.channels if c.listening and c.reason)
    impaired.update(
        f"{coverage} for {species}"
        for channel in status.channels
        for species, coverage in channel.coverage.items()
        if channel.listening and not channel.reason and coverage != "ok"
    )
    parts = [
        f"status: listening on {listening} of {len(status.channels)} channels",
        deaf and f"NOT LISTENING: {_counted(deaf)}",
        _counted(impaired),
        not status.durable and "the journal is in memory only",
        not status.clock_synced and "the clock is not synchronised",
        *status.faults,
        *(f"{species} {state.level}" for species, state in status.alerts.items() if state.level),
    ]
    return "; ".join(str(part) for part in parts if part)


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()) if count)
