"""The status of each channel, read from its station."""

import math

from edgewhale.audio.faults import CLIPPED, REASONS
from edgewhale.daemon.station import Station
from edgewhale.messages.health import ChannelStatus


def channel_statuses(station: Station, now_utc: float | None) -> list[ChannelStatus]:
    """`now_utc` is given for live audio, which may also be waiting in its pipe."""
    outage, tape = station.outage, station.tape
    levels_dbfs = None if outage else station.lanes.levels_dbfs().tolist()
    codes = station.codes.tolist()
    statuses = []
    for group in station.groups:
        lag_s = (tape.head - group.done) / tape.rate_hz
        if now_utc and group.done_utc and lag_s > tape.backlog / tape.rate_hz / 2:
            lag_s = max(lag_s, now_utc - group.done_utc)
        rows = range(group.rows.start, group.rows.stop)
        for row, coverage, noise_db in zip(
            rows, group.ear.coverage(), group.ear.noise_db(), strict=True
        ):
            listening = outage is None and codes[row] in (0, CLIPPED)
            level_dbfs = levels_dbfs[row] if levels_dbfs else math.nan
            if not listening:
                coverage = {name: _deafened(state) for name, state in coverage.items()}
            statuses.append(
                ChannelStatus(
                    source=station.name,
                    channel=tape.numbers[row],
                    listening=listening,
                    reason=outage.reason if outage else REASONS[codes[row]] or station.doubt,
                    level_dbfs=None if math.isnan(level_dbfs) else level_dbfs,
                    noise_db=noise_db if listening else None,
                    lag_s=None if outage else lag_s,
                    coverage=coverage,
                )
            )
    return statuses


def _deafened(state: str) -> str:
    return state if state == "unsupported" else "deaf"
