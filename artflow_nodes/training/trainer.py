"""The training loop: budgets, logs, saving, resuming, and several processes under torchrun."""

import json
import math
import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
import torch.distributed as distributed
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from ..disk import check_outputs, write_text
from ..disk.stored import save_state
from ..engine.hardware import choose_device
from ..errors import ArtFlowError, blaming
from ..flow.checkpoint import load_checkpoint, load_glow, save_network
from ..flow.glow import Glow
from ..flow.pfn import PFN
from ..pictures import write_picture
from .data import PictureSet
from .objectives import DefaultTransfer, Likelihood, Objective, PaperTransfer
from .optimisers import learning_rate, make_optimisers
from .recipes import Recipe
from .start import wavelet_network
from .vgg import LossNetwork

_MAX_GRADIENT_NORM = 5.0
_MAX_BAD_STEPS = 20


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    contents: Path
    styles: Path | None
    folder: Path
    vgg: str = "vgg16"
    init: str | None = None
    minutes: float | None = None
    save_every: int = 250
    device: str = "auto"
    overwrite: bool = False

    def fingerprint(self, objective: Objective) -> str:
        """What must not change on resuming. The budgets may."""
        settings = {**asdict(self.recipe), "steps": None, "init": self.init, "pictures": len(objective.photos.paths)}
        return json.dumps({**settings, "processes": os.environ.get("WORLD_SIZE", "1")})


def _make_objective(run: Run, device: torch.device, rank: int, notify: Callable[[str], None]) -> Objective:
    recipe, photos = run.recipe, PictureSet(run.contents, notify)
    torch.manual_seed(recipe.seed)
    if recipe.objective == "glow":
        glow = load_glow(Path(run.init)) if run.init else Glow(recipe.architecture, recipe.crop)
        return Likelihood(glow, recipe, photos, device, rank)
    if run.styles is None:
        raise ArtFlowError("this recipe needs style pictures as well as content")
    styles, vgg = PictureSet(run.styles, notify), LossNetwork.load(run.vgg)
    vgg.calibrate(photos)
    paper = recipe.objective == "paper"
    if run.init:
        network = load_checkpoint(run.init).network
    else:
        network = PFN(recipe.architecture) if paper else wavelet_network(recipe.architecture)
    return (PaperTransfer if paper else DefaultTransfer)(network, recipe, photos, styles, vgg, device, rank)


class Trainer:
    def __init__(self, run: Run, device: torch.device, rank: int, notify: Callable[[str], None]) -> None:
        self.run, self.rank, self.device = run, rank, device
        self.model_path, self.state_path = run.folder / "model.safetensors", run.folder / "state.pt"
        resuming = self.state_path.exists() and not run.overwrite
        check_outputs([self.model_path], [Path(run.init)] if run.init else [], run.overwrite or resuming)
        self.objective = _make_objective(run, device, rank, notify).to(device).train()
        self.network = self.objective.network
        if self.network.architecture != run.recipe.architecture:
            raise ArtFlowError(f"{run.init}: fine-tuning cannot change a model's architecture")
        self.optimisers = make_optimisers(self.network, run.recipe)
        self.step, self.seconds, self.bad_steps = 0, 0.0, 0
        self.log: list[dict[str, float]] = []
        if resuming:
            self._resume()
            notify(f"resuming from step {self.step}")
        else:
            with torch.no_grad():
                self.objective(0)  # Sets actnorm from data, before DDP copies the first process's weights.

    def _resume(self) -> None:
        with blaming(self.state_path, "is damaged; pass --overwrite to start again", Exception):
            state = torch.load(self.state_path, self.device, weights_only=True)
            if state["fingerprint"] != self.run.fingerprint(self.objective):
                raise ArtFlowError(
                    f"{self.run.folder}: holds a run with other settings; pass --overwrite to replace it"
                )
            self.network.load_state_dict(state["network"])
            for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
                optimiser.load_state_dict(saved)
            self.step, self.seconds, self.log = state["step"], state["seconds"], state["log"]

    @torch.no_grad()
    def _save(self) -> None:
        state: dict[str, Any] = {"step": self.step, "seconds": self.seconds, "log": self.log}
        state["fingerprint"], state["network"] = self.run.fingerprint(self.objective), self.network.state_dict()
        state["optimisers"] = [optimiser.state_dict() for optimiser in self.optimisers]
        with blaming(self.state_path, "cannot be written", OSError):
            save_state(self.state_path, state)
        recipe = self.run.recipe
        training = {**asdict(recipe), "steps": self.step}
        del training["architecture"]
        save_network(self.model_path, self.network, method=recipe.method.replace("both", "wct"), training=training)
        write_text(self.run.folder / "log.jsonl", "".join(json.dumps(row) + "\n" for row in self.log))
        write_picture(self.run.folder / "samples" / f"{self.step:07d}.jpg", self.objective.sheet())

    def _progress(self) -> float:
        spent = self.seconds / (60 * self.run.minutes) if self.run.minutes else 0
        progress = max(self.step / self.run.recipe.steps, spent)
        if distributed.is_initialized():
            # Clocks differ, and all processes must take the same rate and stop together.
            agreed = torch.tensor(progress, dtype=torch.float64, device=self.device)
            distributed.broadcast(agreed, 0)
            return agreed.item()
        return progress

    def _learn(self, objective: torch.nn.Module, progress: float) -> dict[str, float]:
        terms = objective(self.step)
        self.network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        if not math.isfinite(torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)):
            self.bad_steps += 1
            if self.bad_steps > _MAX_BAD_STEPS:
                raise ArtFlowError(f"training diverged at step {self.step}; try a lower --rate")
            return {}
        self.bad_steps = 0
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["share"] * learning_rate(self.run.recipe, self.step, progress)
            optimiser.step()
        return {name: term.item() for name, term in terms.items()}

    def fit(self) -> None:
        objective: torch.nn.Module = self.objective
        if distributed.is_initialized():
            objective = DistributedDataParallel(objective, broadcast_buffers=False)
        totals: Counter[str] = Counter()
        progress = self._progress()
        total = None if self.run.minutes else self.run.recipe.steps
        with tqdm(total=total, initial=self.step, disable=True if self.rank else None) as bar:
            while progress < 1:
                started = time.monotonic()
                terms = self._learn(objective, progress)
                totals.update({**terms, "count": 1})
                self.step, self.seconds = self.step + 1, self.seconds + time.monotonic() - started
                progress = self._progress()
                bar.set_postfix(loss=sum(terms.values()), done=f"{min(progress, 1):.0%}", refresh=False)
                bar.update()
                if not self.rank and (self.step % self.run.save_every == 0 or progress >= 1):
                    count = totals.pop("count")
                    means = {name: round(value / count, 4) for name, value in totals.items()}
                    self.log.append({"step": self.step, "seconds": round(self.seconds), **means})
                    totals.clear()
                    self._save()


def train(run: Run, notify: Callable[[str], None]) -> None:
    device = choose_device(run.device)
    if not distributed.is_torchelastic_launched():
        Trainer(run, device, 0, notify).fit()
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        rank = distributed.get_rank()
        Trainer(run, device, rank, (lambda _: None) if rank else notify).fit()
    finally:
        distributed.destroy_process_group()
