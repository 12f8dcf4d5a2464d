"""A report as plain text. It is made from the JSON form, so that the two can't disagree."""

from collections.abc import Iterator, Sequence
from typing import Any

Json = dict[str, Any]

_HEADINGS = ("call", "audio", "threshold", "recall", "precision", "AP", "false alarms an hour")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def report_lines(report: Json) -> Iterator[str]:
    yield f"{report['model']} on {report['audio']}"
    yield ""
    yield from aligned([_HEADINGS, *map(_row, report["events"])])
    yield "Brackets hold 95% intervals; < is the 95% upper bound."
    for species, recall in report["recall_by_species"].items():
        yield f"All {species} whale calls together: recall {_share(recall)}."
    if clips := report["clips"]:
        yield (
            f"Two-second clips: AUC {clips['auc']:.4f}; recall {_share(clips['recall'])}; "
            f"false on {_share(clips['false_share'])}."
        )
    for species, boxes in report["simulated_boxes"].items():
        yield f"Simulated {species} calls: AP@.5 {boxes['at_half']:.3f} on {boxes['boxes']} boxes."
    yield from report["notes"]
    yield from map(_suggestion, report["suggestions"])
    for row in report["events"]:
        if row["audio"] == "all" or row["kind"] != "right.upcall":
            yield from _worst(f"{row['kind']}, {row['audio']}", row)
    if clips:
        yield from _worst("two-second clips", clips)


def _row(row: Json) -> list[str]:
    average = "-" if row["average_precision"] is None else f"{row['average_precision']:.3f}"
    shares = (_share(row["recall"]), _share(row["precision"]))
    threshold = f"{row['threshold']:.3g}"
    return [row["kind"], row["audio"], threshold, *shares, average, _rate(row["false_alarms"])]


def _share(share: Json | None) -> str:
    if share is None:
        return "-"
    bounds = f"[{100 * share['low']:.0f}-{100 * share['high']:.0f}]"
    return f"{share['count']}/{share['of']} {share['value']:.0%} {bounds}"


def _rate(rate: Json | None) -> str:
    if rate is None:
        return "-"
    return (
        f"{rate['per_hour']:.1f} ({rate['count']} in {rate['hours']:.3g} h) <{rate['at_most']:.1f}"
    )


def _suggestion(found: Json) -> str:
    aim = f"{found['kind']}, for at most {found['wanted_per_hour']:g} false alarms an hour"
    if found["threshold"] is None:
        return f"{aim}: this audio shows no such threshold."
    gives = f"recall {_share(found['recall'])} and {_rate(found['false_alarms'])}"
    unproven = found["false_alarms"]["at_most"] > found["wanted_per_hour"]
    caution = " The bound is above your rate: check it on more audio." if unproven else ""
    return f"{aim}: --min-score {found['kind']}={found['threshold']:g} gives {gives}.{caution}"


def _worst(title: str, row: Json) -> Iterator[str]:
    for what in ("misses", "false_alarms"):
        if events := row[f"worst_{what}"]:
            yield ""
            yield f"Worst {what.replace('_', ' ')}: {title}"
            yield from aligned([_event(event) for event in events])


def _event(event: Json) -> list[str]:
    score = "none" if event["score"] is None else f"{event['score']:.3f}"
    if "start_s" not in event:
        return ["", score, event["file"]]
    when = f"{event['start_s']:.2f}-{event['end_s']:.2f} s"
    return ["", score, when, f"ch {event['channel']}", event["file"]]
