"""The training loop: budgets, logs, saving, resuming, and several processes under torchrun."""

import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor
from tqdm import tqdm

from ..disk import check_outputs, write_text
from ..disk.stored import save_state
from ..engine.hardware import choose_device
from ..engine.recording import Recording
from ..errors import ArtFlowError, blaming
from ..flow.checkpoint import load_checkpoint, load_glow, save_network
from ..flow.glow import Glow
from ..flow.pfn import PFN
from ..pictures import write_picture
from .data import PictureSet
from .objectives import DefaultTransfer, Likelihood, Objective, PaperTransfer, Terms
from .optimisers import learning_rate, make_optimisers
from .recipes import Recipe
from .start import wavelet_network
from .vgg import LossNetwork

_MAX_GRADIENT_NORM = 5.0
# Steps between looks at the loss.
_CHECK_EVERY = 20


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
        self.learned = [weight for weight in self.network.parameters() if weight.requires_grad]
        self.step, self.seconds = 0, 0.0
        self.log: list[dict[str, float]] = []
        if resuming:
            self._resume()
            notify(f"resuming from step {self.step}")
        else:
            with torch.no_grad():
                self.objective(self.objective.draw(0))  # Sets actnorm from data.
            if distributed.is_initialized():
                for tensor in self.network.state_dict().values():
                    distributed.broadcast(tensor, 0)
        # The two modes differ only in that training asks, at every layer, whether actnorm is set.
        self.objective.eval()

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
        save_network(self.model_path, self.network, method=recipe.saved_method, training=training)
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

    def _differentiate(self, batch: Any) -> tuple[Terms, Tensor]:
        """The loss's terms, and its gradient as one vector."""
        terms = self.objective(batch)
        gradients = torch.autograd.grad(torch.stack(list(terms.values())).sum(), self.learned)
        return {name: term.detach() for name, term in terms.items()}, torch.cat([each.flatten() for each in gradients])

    def _learn(self, gradient: Tensor, progress: float) -> Tensor:
        """One step of the optimisers. A gradient that is not finite counts as 0. Returns whether it was finite."""
        if distributed.is_initialized():
            distributed.all_reduce(gradient)
            gradient = gradient / distributed.get_world_size()
        norm = gradient.norm()
        finite = norm.isfinite()
        clipped = torch.where(finite, gradient * (_MAX_GRADIENT_NORM / norm).clamp_max(1), 0)
        for weight, part in zip(self.learned, clipped.split([each.numel() for each in self.learned]), strict=True):
            weight.grad = part.view_as(weight)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["share"] * learning_rate(self.run.recipe, self.step, progress)
            optimiser.step()
        return finite

    def _mean_terms(self, names: list[str], rows: list[Tensor]) -> dict[str, float]:
        """Over steps whose loss was a number. This waits for the device, so it is not done at every step."""
        means = torch.stack(rows).nanmean(0).tolist()
        if not all(map(math.isfinite, means)):
            raise ArtFlowError(f"training diverged by step {self.step}; try a lower --rate")
        return {name: round(mean, 4) for name, mean in zip(names, means, strict=True)}

    def fit(self) -> None:
        differentiate: Callable[[Any], tuple[Terms, Tensor]] = self._differentiate
        if self.device.type == "cuda" and self.objective.recordable:
            differentiate = Recording(differentiate, self.objective.draw(self.step))
        rows: list[Tensor] = []
        progress, started = self._progress(), time.monotonic() - self.seconds
        total = None if self.run.minutes else self.run.recipe.steps
        with tqdm(total=total, initial=self.step, disable=True if self.rank else None) as bar:
            while progress < 1:
                terms, gradient = differentiate(self.objective.draw(self.step))
                finite = self._learn(gradient, progress)
                rows.append(torch.where(finite, torch.stack(list(terms.values())), math.nan))
                self.step, self.seconds = self.step + 1, time.monotonic() - started
                progress = self._progress()
                bar.update()
                if self.step % _CHECK_EVERY == 0:
                    loss = sum(self._mean_terms(list(terms), rows[-_CHECK_EVERY:]).values())
                    bar.set_postfix(loss=loss, done=f"{min(progress, 1):.0%}")
                if self.step % self.run.save_every == 0 or progress >= 1:
                    means = self._mean_terms(list(terms), rows)
                    self.log.append({"step": self.step, "seconds": round(self.seconds), **means})
                    rows.clear()
                    if not self.rank:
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
