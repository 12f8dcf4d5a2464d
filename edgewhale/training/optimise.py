"""A training loop that can be stopped and taken up again."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

import structlog
import torch
from torch import Tensor, nn

log = structlog.get_logger()

_REPORT_STEPS = 200


def optimise(
    network: nn.Module,
    losses: Callable[[], Mapping[str, Tensor]],
    steps: int,
    rate: float,
    checkpoint: Path | None = None,
    adam: bool = False,
    decay: float = 0.05,
) -> None:
    """Lower the sum of `losses`, going on from the checkpoint if there is one.

    `adam` asks for plain Adam, which the papers prescribe. Otherwise `decay` is that of the
    hidden layers' weights.
    """
    optimisers, matrices = _optimisers(network, rate, adam, decay)
    done = 0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint)
        network.load_state_dict(saved["network"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        done = saved["done"]
    network.train()
    totals: Counter[str] = Counter()
    started_s = time.process_time()
    # bfloat16 doubles the speed where the processor has it, and is emulated slowly elsewhere.
    half = torch.cpu._is_avx512_bf16_supported()
    for step in range(done, steps):
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            parts = losses()
        network.zero_grad()
        torch.autograd.backward(list(parts.values()))
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for weight, matrix in matrices:
            matrix.grad = None if weight.grad is None else weight.grad.reshape(matrix.shape)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * min((step + 1) / 50, 1, (1 - step / steps) / 0.7)
            optimiser.step()
        totals.update({name: part.item() for name, part in parts.items()})
        if (step + 1) % _REPORT_STEPS == 0 or step + 1 == steps:
            means = {name: round(total / (step + 1 - done), 4) for name, total in totals.items()}
            cpu_s = round(time.process_time() - started_s)
            log.info("training", step=step + 1, of=steps, cpu_s=cpu_s, **means)
            totals, done = Counter(), step + 1
            if checkpoint:
                _save(checkpoint, network, optimisers, done)
    network.eval()


def _optimisers(
    network: nn.Module, rate: float, adam: bool, decay: float
) -> tuple[list[torch.optim.Optimizer], list[tuple[Tensor, Tensor]]]:
    """Muon for the hidden layers, which it takes as matrices, and AdamW for the rest."""
    if adam:
        return [torch.optim.Adam(network.parameters(), rate, fused=True)], []
    matrices: list[tuple[Tensor, Tensor]] = []
    others = []
    for weight in network.parameters():
        if weight.ndim > 1 and len(weight) >= 24 and weight[0].numel() <= 1024:
            matrices.append((weight, weight.data.view(len(weight), -1)))
        else:
            others.append(weight)
    muon = torch.optim.Muon(
        [matrix for _, matrix in matrices], rate, weight_decay=decay, adjust_lr_fn="match_rms_adamw"
    )
    return [muon, torch.optim.AdamW(others, rate, weight_decay=0.02, fused=True)], matrices


def _save(
    path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer], done: int
) -> None:
    states = [optimiser.state_dict() for optimiser in optimisers]
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    torch.save({"network": network.state_dict(), "optimisers": states, "done": done}, partial)
    partial.replace(path)
