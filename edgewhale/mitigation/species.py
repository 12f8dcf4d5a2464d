"""What the models and the config together say about each species."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgewhale.config.mitigation import MitigationConfig
from edgewhale.detection.models import Model
from edgewhale.errors import UsageError
from edgewhale.mitigation.counting import Rule


@dataclass(frozen=True, slots=True)
class Species:
    name: str
    band_hz: tuple[float, float]
    """Where masking is judged: the band of the first call that has a rule."""
    rules: dict[str, Rule]
    models: list[Model]

    def supported(self, source_rate_hz: int) -> bool:
        return any(model.supports(source_rate_hz) for model in self.models)


def list_species(models: Sequence[Model], config: MitigationConfig) -> list[Species]:
    """Raises `UsageError` if the config names a call or a species that no model detects."""
    types = [call for model in models for call in model.manifest.calls]
    kinds = dict.fromkeys(call.kind for call in types)
    names = dict.fromkeys(call.species for call in types)
    _check("alerts.rule", [rule.call for rule in config.alerts.rule], list(kinds))
    _check("alerts.possible_only", config.alerts.possible_only, list(kinds))
    _check("masking.above_db", list(config.masking.above_db), list(names))

    rules = {
        call.kind: Rule(call.alert.calls, call.alert.window_s)
        for call in reversed(types)
        if call.alert and call.grade != "simulated"
    }
    rules |= {rule.call: Rule(rule.calls, rule.window_s) for rule in config.alerts.rule}
    rules = {kind: rule for kind, rule in rules.items() if kind not in config.alerts.possible_only}

    listed = []
    for name in names:
        own = [call for call in types if call.species == name]
        main = next((call for call in own if call.kind in rules), own[0])
        listed.append(
            Species(
                name,
                (main.low_hz, main.high_hz),
                {call.call: rules[call.kind] for call in own if call.kind in rules},
                [model for model in models if name in model.species],
            )
        )
    return listed


def _check(key: str, named: Sequence[str], known: Sequence[str]) -> None:
    for name in named:
        if name not in known:
            raise UsageError(
                f'{key}: no model here detects "{name}"; use one of {", ".join(known)}'
            )
