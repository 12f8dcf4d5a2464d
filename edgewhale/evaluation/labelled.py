"""A user's audio and tables, paired into recordings to evaluate or train on."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path, PureWindowsPath

from edgewhale.annotations.cells import TableError
from edgewhale.annotations.labels import Label, Recording
from edgewhale.annotations.names import OWN_OUTPUT, LabelMap, plain
from edgewhale.annotations.tables import NotATableError, Selection, read_table
from edgewhale.audio.file_search import find_files
from edgewhale.audio.files import AUDIO_SUFFIXES, AudioFile, open_audio
from edgewhale.detection.models import Model
from edgewhale.errors import EdgewhaleError
from edgewhale.evaluation.report import Report
from edgewhale.evaluation.scores import score_model

TABLE_SUFFIXES = frozenset({".txt", ".csv", ".tsv"})

Rows = list[tuple[Path, Selection]]


def labelled_recordings(
    audio: Sequence[Path],
    tables: Sequence[Path],
    kinds: Collection[str],
    *,
    rules: Iterable[str] = (),
    label_column: str | None = None,
    all_reviewed: bool = False,
    notify: Callable[[str], None],
) -> list[Recording]:
    """One recording for each labelled channel of each file, grouped by file.

    `kinds` are the call types that a label may mean. Each recording is complete for those that
    the tables or `rules` mention. With no `tables`, those beside the audio are read.
    Audio that no table speaks of is left out, since nobody may have
    listened to it, unless it is `all_reviewed`. `notify` hears of whatever is left out.
    """
    meanings = LabelMap(rules, kinds)
    paths = find_files(audio, AUDIO_SUFFIXES, _fail)
    read = _read_tables(tables, paths, label_column, notify)
    # One table given for one file labels it, whatever their names.
    paired = len(paths) == len(read) == 1 and list(read) == list(tables)
    rows = _rows_by_audio(paths, read, paired, notify)
    selections = [selection for each in rows.values() for _, selection in each]
    meanings.check(selection.name for selection in selections)
    used = {kind for each in selections if (kind := meanings.meaning(each.name).kind)}
    complete_for = frozenset(used | meanings.named_kinds)
    if not (read or all_reviewed):
        _fail("found no table of labels; give yours, or their folder, with --labels")
    if not (rows or all_reviewed):
        _fail(
            'no table matches any audio; name each table after its file, or add "Begin File" to it'
        )
    if not complete_for:
        _fail("the tables label no call; say which you listened for, as in --label NAME=KIND")
    if not all_reviewed and (unlabelled := [path for path in paths if path not in rows]):
        notify(
            f"left out {len(unlabelled)} audio file(s) that no table names, such as "
            f"{unlabelled[0]}; give --all-reviewed if they are known to hold no calls"
        )
    channels = sorted({selection.channel for selection in selections})
    return [
        recording
        for path in paths
        if all_reviewed or path in rows
        for recording in _recordings(
            open_audio(path), rows.get(path, []), channels, meanings, complete_for
        )
    ]


def _fail(message: str) -> None:
    raise EdgewhaleError(message)


def _read_tables(
    given: Sequence[Path],
    audio: list[Path],
    label_column: str | None,
    notify: Callable[[str], None],
) -> dict[Path, list[Selection]]:
    tables, unreviewed = {}, 0
    folders = sorted({path.parent for path in audio})
    beside = (path for folder in folders for path in sorted(folder.glob("[!.]*")))
    found = find_files(given, TABLE_SUFFIXES, _fail)
    for path in found or (each for each in beside if each.suffix.lower() in TABLE_SUFFIXES):
        if OWN_OUTPUT in path.name and path not in given:
            unreviewed += 1
            continue
        try:
            tables[path] = read_table(path, label_column)
        except NotATableError as error:
            if path in given:
                raise
            notify(f"left out {error}")
    if unreviewed and (given or not tables):
        notify(
            f"left out {unreviewed} table(s) that detect wrote; once you have corrected one, "
            f'take "{OWN_OUTPUT.rstrip(".")}" out of its name'
        )
    return tables


def _rows_by_audio(
    audio: list[Path],
    tables: dict[Path, list[Selection]],
    paired: bool,
    notify: Callable[[str], None],
) -> dict[Path, Rows]:
    """Files go by their stems, since audio is often converted and moved after it is labelled."""
    by_stem = defaultdict(list)
    for path in audio:
        by_stem[plain(path.stem)].append(path)
    rows: dict[Path, Rows] = defaultdict(list)
    absent = []
    for table, selections in tables.items():
        by_file = defaultdict(list)
        for selection in selections:
            by_file[selection.file].append((table, selection))
        for file, its_rows in (by_file or {None: []}).items():
            named = PureWindowsPath(file or table)
            stems = [named.stem, named.name] if file else _beginnings(table.name)
            paths = next((by_stem[s] for stem in stems if (s := plain(stem)) in by_stem), [])
            if not file and paired:
                paths = audio
            if paths:
                rows[_nearest(paths, named, table)] += its_rows
            else:
                absent.append(f"{named.name} in {table}" if file else str(table))
    if absent:
        notify(f"left out the labels of {len(absent)} file(s) with no audio, such as {absent[0]}")
    return rows


def _beginnings(name: str) -> list[str]:
    """What a table called `name` could be named after, the longest first."""
    return [name[: mark.start()] for mark in re.finditer(r"[\W_]", name)][::-1]


def _nearest(paths: list[Path], named: PureWindowsPath, table: Path) -> Path:
    """Of files with one stem, that whose folders best match the table's word, then its place."""

    def likeness(path: Path) -> tuple[int, bool, bool]:
        pairs = zip(reversed(path.absolute().parent.parts), named.parent.parts[::-1], strict=False)
        alike = [ours == theirs for ours, theirs in pairs]
        beside = path.parent.resolve() == table.parent.resolve()
        return [*alike, False].index(False), beside, path.name == named.name

    best, *others = sorted(paths, key=likeness, reverse=True)
    if others and likeness(others[0]) == likeness(best):
        raise TableError(f"{table}: it could label {best} or {others[0]}; give only one of them")
    return best


def _recordings(
    file: AudioFile,
    rows: Rows,
    labelled_channels: list[int],
    meanings: LabelMap,
    complete_for: frozenset[str],
) -> Iterable[Recording]:
    # A mono file may be the one channel that was labelled, taken out of a larger file.
    extracted = file.channels == 1 and len({selection.channel for _, selection in rows}) == 1
    unlabelled = [] if rows else [c for c in labelled_channels if c <= file.channels] or [1]
    labels: dict[int, list[Label]] = {channel: [] for channel in unlabelled}
    first_table: dict[object, Path] = {}
    for table, row in rows:
        where = f"{table}, line {row.line}"
        if row.channel > file.channels and not extracted:
            raise TableError(f"{where}: {file.path} has no channel {row.channel}; check the audio")
        if row.start_s > file.seconds:
            raise TableError(
                f"{where}: {row.start_s:g} s is past the end of {file.path} ({file.seconds:g} s); "
                'a table across several files needs "Begin File" and "File Offset (s)"'
            )
        kind, sure = meanings.meaning(row.name)
        its_labels = labels.setdefault(1 if extracted else row.channel, [])
        # A copy of a table, such as its CSV export, would otherwise count every call twice.
        key = (kind, row.channel, round(row.start_s, 2), round(row.end_s, 2))
        if kind and first_table.setdefault(key, table) == table:
            species, _, call = kind.partition(".")
            box = (row.start_s, row.end_s, row.low_hz, row.high_hz)
            its_labels.append(Label(species, call, *box, sure=sure and row.sure))
    for channel, calls in sorted(labels.items()):
        yield Recording(
            path=file.path,
            split="user",
            group=str(file.path),
            seconds=file.seconds,
            rate_hz=file.rate_hz,
            content="",
            complete_for=complete_for,
            source="user",
            calls=tuple(calls),
            channel=channel,
        )


def evaluate_labelled(model: Model, recordings: Sequence[Recording]) -> Report:
    """Only the call types that the user labelled are judged."""
    usable = [each for each in recordings if model.supports(each.rate_hz)]
    judged = any(r.lists_every(each.kind) for r in usable for each in model.manifest.calls)
    scores = [s for s in score_model(model, usable) if s.labelled or s.hours] if judged else []
    report = Report(model.id, f"{len({each.path for each in usable})} labelled file(s)", scores)
    if len(usable) < len(recordings):
        slow = len(recordings) - len(usable)
        report.notes.append(f"{slow} recording(s) are sampled too slowly for this model.")
    return report
