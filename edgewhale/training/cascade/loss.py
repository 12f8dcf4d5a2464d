"""The joint loss. The verifier learns from what the proposer proposes at that very step."""

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor
from torch.nn import functional

from edgewhale.arrays import Floats
from edgewhale.detection.cascade.detector import OVERLAP_FRAMES, STEP_FRAMES
from edgewhale.detection.manifest import Cascade
from edgewhale.synthesis.sound import Rng
from edgewhale.training.cascade.networks import Networks
from edgewhale.training.cascade.strips import CALL, NO_CALL, UNKNOWN, Strip

Flags = npt.NDArray[np.bool_]

_PROPOSALS = 80
_CLIP_ERRORS = 0.04
_PASSED_OVER = 0.4
"""Many clips labelled "no upcall" hold a clear upsweep, and what ruled it out is not in the clip.
In a scene, where the context is ours, such a label must not teach that the shape is wrong."""
_MISS_COST = 3.0
"""A call that isn't proposed is lost, while a false proposal only costs time."""


def losses(rng: Rng, networks: Networks, design: Cascade, strip: Strip) -> dict[str, Tensor]:
    levels = functional.pad(torch.from_numpy(strip.levels), (0, 0, design.patch_frames, 0))
    embeddings = networks.proposer.embed(levels[None, design.patch_frames - OVERLAP_FRAMES :])
    # A peak is known one step late, so each step is given the heat of the one before it.
    trail = functional.pad(embeddings, (0, 0, design.proposer_steps, 0))
    heat = networks.proposer.logits(trail)[0, :-1].float()
    heat_now = heat.detach().numpy()
    wanted = strip.wanted
    best = np.array([w.first + heat_now[w.first : w.last, w.type].argmax() for w in wanted], int)
    types = np.array([w.type for w in wanted], int)
    false_heat = functional.softplus(heat[torch.from_numpy(strip.truth == NO_CALL)]).sum()
    missed_heat = functional.softplus(-heat[best, types]).sum()

    chosen = rng.permutation(len(wanted))[: _PROPOSALS // 2]
    jitter = rng.choice([-1, 0, 1], len(chosen), p=[0.12, 0.76, 0.12])
    calls = (best[chosen] + jitter).clip(0, len(heat) - 1)
    steps = np.concatenate([calls, _false_proposals(rng, heat_now, strip, _PROPOSALS - len(calls))])
    truth = strip.truth[steps].astype(np.float32)
    truth[np.arange(len(calls)), types[chosen]] = CALL

    patches = levels.unfold(0, design.patch_frames, STEP_FRAMES)[steps + 1].transpose(1, 2)
    trail_steps = steps[:, None] - np.arange(design.trail_steps)[::-1]
    heard = torch.from_numpy(trail_steps >= strip.scene_starts[steps, None])
    flat = embeddings[0].index_select(0, torch.from_numpy(trail_steps.clip(0).ravel()))
    trails = flat.reshape(*trail_steps.shape, -1) * heard[..., None]
    logits, boxes = networks.verifier.logits(patches.contiguous(), trails)
    logits = logits + torch.from_numpy(strip.head_start(steps))
    verdicts = _verdict_error(logits, truth, strip.from_clip[steps], strip.lone[steps])

    true_boxes = np.array([wanted[n].box for n in chosen]).reshape(-1, 4)
    true_boxes[:, :2] -= strip.times_s[calls, None]
    boxed = np.flatnonzero(np.isfinite(true_boxes).all(axis=1))
    box_error = _box_error(boxes[boxed, types[chosen][boxed]], torch.from_numpy(true_boxes[boxed]))
    return {
        "proposer": 0.25 * (false_heat + _MISS_COST * missed_heat) / _PROPOSALS,
        "verifier": verdicts / _PROPOSALS,
        "boxes": 0.7 * box_error / _PROPOSALS,
    }


def _false_proposals(rng: Rng, heat: Floats, strip: Strip, count: int) -> npt.NDArray[np.intp]:
    """Mostly the hottest peaks where there is no call."""
    peaks = (heat > np.roll(heat, 1, axis=0)) & (heat >= np.roll(heat, -1, axis=0))
    hottest = np.where(strip.truth == NO_CALL, heat - 20 * ~peaks, -100).max(axis=1)
    return np.argsort(-(hottest + rng.gumbel(size=len(heat))))[:count]


def _verdict_error(logits: Tensor, truth: Floats, from_clip: Flags, lone: Flags) -> Tensor:
    """Cross-entropy that allows for clips' wrong labels, which would cap a clear call's score."""
    mistaken, passed_over = (
        torch.from_numpy(from_clip * share)[:, None]
        for share in (_CLIP_ERRORS, np.where(lone, _CLIP_ERRORS, _PASSED_OVER))
    )
    call, no_call = logits.sigmoid(), (-logits).sigmoid()
    likelihood = torch.where(
        torch.from_numpy(truth == CALL),
        (1 - passed_over) * call + mistaken * no_call,
        passed_over * call + (1 - mistaken) * no_call,
    )
    return -torch.log(likelihood + 1e-9)[torch.from_numpy(truth != UNKNOWN)].sum()


def _box_error(found: Tensor, true: Tensor) -> Tensor:
    """Each edge's error as a share of the box's size, which tracks the loss of overlap."""
    sizes = (true[:, 1::2] - true[:, ::2]).repeat_interleave(2, dim=1)
    near = torch.log1p(2 * (found - true).abs() / sizes).sum() / 2
    # That term flattens far from the truth, where this one still says which way to go.
    far = (found[:, 2:] / true[:, 2:]).log().abs().sum()
    return (near + far).float()
