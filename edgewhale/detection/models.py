"""Finding, checking and opening model folders."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from edgewhale.detection.cascade.detector import CascadeDetector
from edgewhale.detection.detector import Detector
from edgewhale.detection.manifest import FORMAT, MANIFEST_FILE, Manifest
from edgewhale.detection.network import Network
from edgewhale.errors import UsageError

DEFAULT_MODELS = ("right-whale", "baleen")

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the models inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


class Model:
    """A checked model folder. Its detectors share its networks."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.name = manifest.name
        # Only what changes the calls changes the id: the weights and the thresholds.
        deciding = [*sorted(manifest.files.values()), *(str(c.threshold) for c in manifest.calls)]
        self.id = f"{self.name}@{_sha256(' '.join(deciding).encode())[:8]}"
        self.species = tuple(dict.fromkeys(call.species for call in manifest.calls))
        self.networks = {Path(file).stem: Network(folder / file) for file in manifest.files}

    def supports(self, source_rate_hz: float) -> bool:
        return source_rate_hz >= self.manifest.min_rate_hz

    def with_thresholds(self, thresholds: Mapping[str, float]) -> "Model":
        """The model as if its manifest gave these kinds of call these thresholds."""
        calls = tuple(
            call.model_copy(update={"threshold": thresholds.get(call.kind, call.threshold)})
            for call in self.manifest.calls
        )
        return Model(self.folder, self.manifest.model_copy(update={"calls": calls}))

    def detector(self, rate_hz: int, channels: int, min_score: float | None = None) -> Detector:
        """`min_score` replaces the manifest's thresholds."""
        design = self.manifest.design
        if design.kind == "cascade":
            return CascadeDetector(self, design, rate_hz, channels, min_score)
        # Only the papers' models need scipy.ndimage, which is slow to import.
        from edgewhale.detection.paper.detector import BlockDetector

        return BlockDetector(self, design, rate_hz, channels, min_score)


def shipped_models() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST_FILE}"))


def load_model(name_or_folder: str | Path) -> Model:
    """A shipped model's name comes before a folder of the same name; write that as `./name`."""
    shipped = shipped_models()
    folder = SHIPPED / name_or_folder if name_or_folder in shipped else Path(name_or_folder)
    folder = folder.expanduser()
    if not (folder / MANIFEST_FILE).is_file():
        raise UsageError(
            f'no model "{name_or_folder}"; give a folder that holds {MANIFEST_FILE}, '
            f"or one of {', '.join(shipped)}"
        )
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST_FILE).read_text("utf-8-sig"))
        hashes = {file: _sha256((folder / file).read_bytes()) for file in manifest.files}
    except OSError as error:
        raise UsageError(f"{error.filename}: {error.strerror}; copy the model again") from None
    except ValidationError as error:
        raise UsageError(f"{folder / MANIFEST_FILE}: {_first_fault(error)}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{folder / MANIFEST_FILE} is not UTF-8; save it as UTF-8") from None
    if unlisted := manifest.unlisted():
        raise UsageError(f"{folder / MANIFEST_FILE}: files must list {unlisted[0]}, with its hash")
    for file, found in hashes.items():
        if found != manifest.files[file]:
            raise UsageError(
                f"{folder / file} doesn't match the SHA-256 hash in its manifest; "
                "copy or install the model again"
            )
    return Model(folder, manifest)


def _first_fault(error: ValidationError) -> str:
    faults = {".".join(map(str, fault["loc"])): fault["msg"] for fault in error.errors()}
    if "format" in faults:
        return f"this release reads model format {FORMAT}; upgrade edgewhale"
    place, message = next(iter(faults.items()))
    return f"{place or 'the file'}: {message}; mend it, or copy the model again"


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
