"""The optimisation loop that all the papers' networks share, resumable from its checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import structlog
import torch
from torch import Tensor, nn

_CHECKPOINT_STEPS = 200

log = structlog.get_logger()


@dataclass(frozen=True)
class Run:
    """Where checkpoints go, and how the arithmetic is done. `bfloat16` is quicker on some CPUs."""

    folder: Path
    seed: int = 0
    bfloat16: bool = False

    def autocast(self) -> torch.autocast:
        return torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16)

    def fit(
        self,
        name: str,
        network: nn.Module,
        loss_of: Callable[[np.random.Generator], Tensor],
        steps: int,
        rate: float,
    ) -> None:
        """Train with Adam on a rising, then falling rate, and leave the network ready for use."""
        path = self.folder / f"{name}-{steps}-steps-seed-{self.seed}.pt"
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = torch.optim.Adam(network.parameters(), rate, fused=True)
        done, spent_s = 0, 0.0
        if path.exists():
            saved = torch.load(path)
            network.load_state_dict(saved["network"])
            done, spent_s = saved["steps"], saved["cpu_s"]
            if done < steps:
                optimiser.load_state_dict(saved["optimiser"])
        network.train()
        while done < steps:
            began_s = time.process_time()
            rng = np.random.default_rng([self.seed, done, *name.encode()])
            torch.manual_seed(rng.integers(2**32))
            losses = []
            for step in range(done, min(done + _CHECKPOINT_STEPS, steps)):
                share = (step + 0.5) / steps
                optimiser.param_groups[0]["lr"] = rate * min(share / 0.05, 1, (1 - share) / 0.6)
                loss = loss_of(rng)
                optimiser.zero_grad()
                torch.autograd.backward(loss)
                nn.utils.clip_grad_norm_(network.parameters(), 2.0)
                optimiser.step()
                losses.append(loss.item())
            done += len(losses)
            spent_s += time.process_time() - began_s
            log.info(name, step=done, of=steps, loss=f"{np.mean(losses):.4g}", cpu_s=round(spent_s))
            state = {"network": network.state_dict(), "steps": done, "cpu_s": spent_s}
            if done < steps:
                state["optimiser"] = optimiser.state_dict()
            self.folder.mkdir(parents=True, exist_ok=True)
            torch.save(state, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
        network.eval()
