"""Catching up with what a killed run stored after it last saved its memory."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import structlog

from edgewhale.errors import EdgewhaleError
from edgewhale.messages.base import StoredMessage
from edgewhale.messages.detection import Detection
from edgewhale.messages.mitigation import Alert, Tally, Verdict
from edgewhale.mitigation.alerts import SpeciesAlert
from edgewhale.mitigation.memory import WatchMemory
from edgewhale.mitigation.satellite import Uplink
from edgewhale.mitigation.tallies import Tallies, period_of
from edgewhale.stream.store import FILE_NAME, read_journal

log = structlog.get_logger()


def recover(
    state_dir: Path,
    memory: WatchMemory,
    alerts: Mapping[str, SpeciesAlert],
    among: Mapping[str, int],
    tallies: Tallies,
    uplink: Uplink | None,
) -> list[Alert | Tally]:
    """Brings the rest up to date with the journal, and gives what that run never published."""
    owed_tallies = {period_of(tally.start.timestamp()): tally for tally in memory.tallies}
    owed_alerts: dict[str, Alert] = {}
    for message in _journal_after(state_dir, memory.seq):
        memory.seq = message.seq
        changes: list[Alert | None] = []
        match message:
            case Detection(species=species) if species in alerts:
                tallies.count(message)
                changes = [alerts[species].detect(message, among[species])]
            case Verdict():
                changes = [alert.rule_on(message) for alert in alerts.values()]
            case Alert(species=species) if species in alerts:
                alerts[species].adopt(message)
                if alerts[species].memory.level == message.level:
                    owed_alerts.pop(species, None)
            case Tally():
                tallies.forget(message)
                owed_tallies.pop(period_of(message.start.timestamp()), None)
        owed_alerts |= {change.species: change for change in changes if change}
        if uplink and memory.uplink:
            uplink.offer(message)
    late = tallies.close(())
    return [*owed_alerts.values(), *owed_tallies.values(), *late]


def _journal_after(state_dir: Path, seq: int) -> Iterator[StoredMessage]:
    if not (state_dir / FILE_NAME).exists():
        return
    try:
        yield from read_journal(state_dir, Detection, Verdict, Alert, Tally, after=seq)
    except EdgewhaleError as error:
        log.warning("alerts go on from their last saved state", reason=str(error))
