"""What the names in an analyst's tables mean."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

from edgewhale.errors import UsageError

OTHER = "other"
_UNMISTAKABLE = ("upcall", "gunshot")

OWN_OUTPUT = ".edgewhale."
"""In the names of the tables that `detect` puts in a folder, which are nobody's labels."""


class LabelMap:
    """Rules are `NAME=KIND`, `NAME=KIND?` for an unsure call, or `NAME=other`. `*` is any other.

    A kind's own name needs no rule. Nor do `upcall` and `gunshot`.
    """

    def __init__(self, rules: Iterable[str], kinds: Collection[str]) -> None:
        self._example = next(iter(kinds))
        calls = {call: kind for kind in kinds if (call := kind.partition(".")[2]) in _UNMISTAKABLE}
        self._meanings = calls | {kind: kind for kind in kinds}
        self.named_kinds: set[str] = set()
        for rule in rules:
            name, equals, meaning = (plain(part) for part in rule.rpartition("="))
            kind = meaning.removesuffix("?")
            if not equals or kind not in (*kinds, OTHER):
                raise UsageError(
                    f'--label "{rule}": write NAME=KIND, where KIND is one of '
                    f"{', '.join(kinds)} or {OTHER}"
                )
            self._meanings[name] = meaning
            self.named_kinds |= {kind} - {OTHER}

    def check(self, names: Iterable[str]) -> None:
        """A name with no meaning would turn its calls into false alarms, so it is refused."""
        unknown = Counter(name for name in names if self._meaning(name) is None)
        if unknown:
            listed = ", ".join(f'"{name}" ({count})' for name, count in unknown.most_common(12))
            first = next(iter(unknown))
            raise UsageError(
                f'labels with no meaning yet: {listed}; give each one, as in --label "{first}='
                f'{self._example}", and --label "*={OTHER}" for all that are not calls'
            )

    def kind_of(self, name: str) -> tuple[str | None, bool]:
        """The kind, or None for some other sound, and whether it is sure."""
        meaning = self._meaning(name) or OTHER
        kind = meaning.removesuffix("?")
        return None if kind == OTHER else kind, kind == meaning

    def _meaning(self, name: str) -> str | None:
        return self._meanings.get(plain(name), self._meanings.get("*"))


def plain(name: str) -> str:
    """Without the differences that nobody means: case, spacing, and how an accent is stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
