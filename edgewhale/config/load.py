"""Reading the config file, with one line for whatever is wrong in it."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from edgewhale.config.base import Section
from edgewhale.config.daemon import Config
from edgewhale.errors import UsageError

_MANUAL = "see docs/configuration.md"
_SOURCE_KINDS = '"device", "pipe", "file" or "simulated"'


def load_config(path: Path) -> Config:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; give a config file with --config") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}; {_MANUAL}") from None
    try:
        return Config.model_validate(table, context={"folder": path.absolute().parent})
    except ValidationError as invalid:
        # A mistyped key also leaves the right one missing, and is the better thing to say.
        first = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise UsageError(f"{path}: {_explain(first, table)}") from None


def _explain(error: ErrorDetails, table: dict[str, Any]) -> str:
    *parents, key = _place(error["loc"], table) or [""]
    within = "".join(f"{parent}: " for parent in parents)
    where = f"{within}{key}: " if key else ""
    match error["type"]:
        case "extra_forbidden":
            return f'{within}unknown key "{key}"; {_suggestion(key)}'
        case "missing" if not parents and key == "source":
            return f"there is nothing to listen to; add a [[source]] table, {_MANUAL}"
        case "missing":
            return f"{within}{key} is missing; add it, {_MANUAL}"
        case "union_tag_invalid" | "union_tag_not_found":
            kinds = '"fixed", "serial", "udp" or "gpsd"' if key == "position" else _SOURCE_KINDS
            return f"{where}set kind to {kinds}"
        case "tuple_type" if key in ("source", "rule"):
            return f"write [[{'.'.join([*parents, key])}]], with double brackets, above each {key}"
        case "tuple_type":
            return f"{where}write a list, in square brackets, not {error['input']!r}"
        case "value_error":
            return f"{where}{error['ctx']['error']}"
    return f"{where}{error['msg'].removeprefix('Input ')}, not {error['input']!r}; {_MANUAL}"


def _place(location: tuple[int | str, ...], value: Any) -> list[str]:
    """The keys that lead to a mistake, as the user wrote them: `source "bow"`, `rate_hz`."""
    place: list[str] = []
    kind_named = None
    for step in location:
        if isinstance(step, int):
            value = value[step]
            if isinstance(value, dict):
                place[-1] += f' "{value["name"]}"' if "name" in value else f" {step + 1}"
        elif not isinstance(value, dict):
            break
        elif step == value.get("kind") and kind_named is not value:
            kind_named = value  # Pydantic names a table's kind first, as if it were a key.
        else:
            place.append(step)
            value = value.get(step)
    return place


def _suggestion(key: str) -> str:
    if key in ("node", "state_dir", "models"):
        return "move it to the top of the file, above every table"
    known = set(_keys(Section))
    if key in known:
        return f"it belongs to another table or kind of source, {_MANUAL}"
    close = difflib.get_close_matches(key.lower(), known, n=1)
    return f'did you mean "{close[0]}"?' if close else _MANUAL


def _keys(section: type[Section]) -> Iterator[str]:
    yield from section.model_fields
    for subclass in section.__subclasses__():
        yield from _keys(subclass)
