"""Catching up with what a killed run stored after it last saved its memory."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import structlog

from edgewhale.errors import EdgewhaleError
from edgewhale.messages.base import StoredMessage
from edgewhale.messages.detection import Detection
from edgewhale.messages.mitigation import Alert, Tally, Verdict
from edgewhale.mitigation.alerts import SpeciesAlert
from edgewhale.mitigation.memory import TallyMemory, WatchMemory
from edgewhale.mitigation.satellite import Uplink
from edgewhale.mitigation.tallies import Tallies, period_of
from edgewhale.stream.store import FILE_NAME, read_journal

log = structlog.get_logger()


def recover_alerts(
    state_dir: Path,
    memory: WatchMemory,
    alerts: Mapping[str, SpeciesAlert],
    among: Mapping[str, int],
    uplink: Uplink | None,
) -> list[Alert]:
    """Brings alerts and uplink up to date, and gives the alerts that were never published."""
    owed: dict[str, Alert] = {}
    for message in _journal_after(state_dir, memory.seq, Detection, Verdict, Alert, Tally):
        memory.seq = message.seq
        changes: list[Alert | None] = []
        match message:
            case Detection(species=species) if species in alerts:
                changes = [alerts[species].detect(message, among[species])]
            case Verdict():
                changes = [alert.rule_on(message) for alert in alerts.values()]
            case Alert(species=species) if species in alerts:
                alerts[species].adopt(message)
                if alerts[species].memory.level == message.level:
                    owed.pop(species, None)
        owed |= {change.species: change for change in changes if change}
        if uplink and memory.uplink:
            uplink.offer(message)
    return list(owed.values())


def recover_tallies(state_dir: Path, memory: TallyMemory, tallies: Tallies) -> list[Tally]:
    """The tallies that were never published, and more for the calls that they lack."""
    owed = {period_of(tally.start.timestamp()): tally for tally in memory.tallies}
    for message in _journal_after(state_dir, memory.seq, Detection, Tally):
        memory.seq = message.seq
        if isinstance(message, Detection):
            tallies.count(message)
        elif isinstance(message, Tally):
            tallies.forget(message)
            owed.pop(period_of(message.start.timestamp()), None)
    return [*owed.values(), *tallies.close(())]


def _journal_after(
    state_dir: Path, seq: int, *kinds: type[StoredMessage]
) -> Iterator[StoredMessage]:
    if not (state_dir / FILE_NAME).exists():
        return
    try:
        yield from read_journal(state_dir, *kinds, after=seq)
    except EdgewhaleError as error:
        log.warning("going on from the last saved state", reason=str(error))
