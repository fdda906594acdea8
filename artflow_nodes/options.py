"""The choices and ranges that the library, the commands and the nodes share. Imports no torch."""

from pathlib import Path

from .errors import ArtFlowError

AFFINE_METHODS = ("wct", "adain")
METHODS = (*AFFINE_METHODS, "decorator")
PRECISIONS = ("auto", "fp32", "fp16", "bf16")
DEFAULT_MODEL = "fast"
MAX_STRENGTH = 2.0
MIN_STROKE, MAX_STROKE = 0.1, 8.0
DEFAULT_STEADINESS = 0.7

# Inside the package in a wheel, beside it in a checkout.
_PACKAGE = Path(__file__).parent
WEIGHTS = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"


def resolve_model(model: str | Path) -> Path:
    shipped = {path.stem: path for path in sorted(WEIGHTS.glob("*.safetensors"))}
    if isinstance(model, str) and model in shipped:
        return shipped[model]
    if not Path(model).exists():
        raise ArtFlowError(f"{model}: no such file, nor a shipped model ({', '.join(shipped)})")
    return Path(model)
