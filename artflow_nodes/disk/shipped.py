"""The models that come with ArtFlow."""

from os import PathLike
from pathlib import Path

from ..errors import ArtFlowError

# For the commands and the nodes. `load_pfn` has its own, on which programs rely.
DEFAULT_MODEL = "atelier"

# Inside the package in a wheel, beside it in a checkout.
_PACKAGE = Path(__file__).parents[1]
WEIGHTS = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(WEIGHTS.glob("*.safetensors"))}


def resolve_model(model: str | Path) -> Path:
    if not isinstance(model, str | PathLike):
        raise ArtFlowError(f"a model is given by its name or its path, not by a {type(model).__name__}")
    shipped = shipped_models()
    if isinstance(model, str) and model in shipped:
        return shipped[model]
    if not Path(model).exists():
        raise ArtFlowError(f"{model}: no such file, nor a shipped model ({', '.join(shipped)})")
    return Path(model)
