"""What went wrong during a run, said as it happens."""

from collections import Counter
from collections.abc import Callable


class Notices:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self.failures: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def warn(self, message: str) -> None:
        self._say(f"warning: {message}")

    def fail(self, message: str) -> None:
        """Some input was not analysed. The run goes on, and its exit code tells."""
        if message not in self.failures:
            self.failures.add(message)
            self._say(message)

    def gather(self, file: str, message: str) -> None:
        """A warning that may hold for thousands of files, and is said once by `flush`."""
        self._counts[message] += 1
        self._examples.setdefault(message, file)

    def flush(self) -> None:
        for message, count in self._counts.items():
            others = f" and {count - 1:,} more" if count > 1 else ""
            self.warn(f"{self._examples[message]}{others}: {message}")
        self._counts.clear()
        self._examples.clear()
