"""What the names in an analyst's tables mean."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import NamedTuple

from edgewhale.errors import UsageError

OTHER = "other"
_UNMISTAKABLE = ("upcall", "gunshot")

OWN_OUTPUT = ".edgewhale."
"""In the names of the tables that `detect` puts in a folder, which are nobody's labels."""


class Meaning(NamedTuple):
    kind: str | None
    """None for some other sound."""
    sure: bool


class LabelMap:
    """Rules are `NAME=KIND`, `NAME=KIND?` for an unsure call, or `NAME=other`. `*` is any other.

    A kind's own name needs no rule. Nor do `upcall` and `gunshot`, or a known name followed by `?`.
    """

    def __init__(self, rules: Iterable[str], kinds: Collection[str]) -> None:
        self._example = next(iter(kinds))
        calls = {call: kind for kind in kinds if (call := kind.partition(".")[2]) in _UNMISTAKABLE}
        own = calls | {kind: kind for kind in kinds}
        self._ruled: dict[str, Meaning] = {}
        for rule in rules:
            name, equals, meaning = (plain(part) for part in rule.rpartition("="))
            target = meaning.removesuffix("?")
            if not equals or target not in (*own, OTHER):
                raise UsageError(
                    f'--label "{rule}": write NAME=KIND, where KIND is {OTHER} or a call that '
                    f"the model detects: {', '.join(kinds)}"
                )
            self._ruled[name] = Meaning(own.get(target), target == meaning)
        self.named_kinds = {meaning.kind for meaning in self._ruled.values() if meaning.kind}
        self._rest = self._ruled.pop("*", None)
        self._named = {name: Meaning(kind, True) for name, kind in own.items()} | self._ruled

    def check(self, names: Iterable[str]) -> None:
        """A name with the wrong meaning would turn its calls into false alarms."""
        counts = Counter(names)
        unnamed = Counter({name: n for name, n in counts.items() if not self._by_name(name)})
        listed = ", ".join(f'"{name}" ({count})' for name, count in unnamed.most_common(12))
        if unnamed and not self._rest:
            [(commonest, _)] = unnamed.most_common(1)
            raise UsageError(
                f'labels with no meaning yet: {listed}; give each one, as in --label "{commonest}='
                f'{self._example}", and --label "*={OTHER}" for all that are not calls'
            )
        seen = {form for name in counts for form in (plain(name), _without_doubt(name))}
        no_calls = not any(self.meaning(name).kind for name in counts)
        for name, meaning in self._ruled.items():
            mistyped = no_calls or get_close_matches(name, list(map(plain, unnamed)), cutoff=0.75)
            if meaning.kind and name not in seen and unnamed and mistyped:
                raise UsageError(
                    f'no label is called "{name}", and * would take {listed}; '
                    "mend that --label, or give these their own"
                )

    def meaning(self, name: str) -> Meaning:
        return self._by_name(name) or _doubted(self._rest or Meaning(None, True), name)

    def _by_name(self, name: str) -> Meaning | None:
        bare = self._named.get(_without_doubt(name))
        return self._named.get(plain(name)) or (bare and _doubted(bare, name))


def _without_doubt(name: str) -> str:
    return plain(name).rstrip("? ")


def _doubted(meaning: Meaning, name: str) -> Meaning:
    return meaning._replace(sure=meaning.sure and not plain(name).endswith("?"))


def plain(name: str) -> str:
    """Without the differences that nobody means: case, spacing, and how an accent is stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
