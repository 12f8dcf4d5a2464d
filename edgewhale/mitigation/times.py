"""Rules run on seconds since the epoch, from the sample clock; messages carry datetimes."""

from datetime import UTC, datetime


def utc(moment: float) -> datetime:
    return datetime.fromtimestamp(moment, UTC)
