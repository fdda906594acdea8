"""Which files the loaders offer, and where the savers write."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

import folder_paths
from safetensors import safe_open

from ..disk import CLIP_SUFFIXES, STYLE_SUFFIX, WEIGHTS, is_picture, natural_order, stamp
from ..disk.stored import MALFORMED, VERSIONS
from ..pictures import has_key, read_header

MODELS, STYLES = "artflow", "artflow_styles"
SAVED_STYLES, RESTORABLES = "artflow/styles", "artflow/restorable"
SAVED_LUTS = "artflow/luts"
EXAMPLES = Path(__file__).parents[2] / "examples"
# What could lead out of a folder, hide a file, or is not allowed in a name on Windows.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|\.{2,}|^\.')
# File systems take 255 bytes, and a character may need 4.
_LONGEST_NAME = 56


def register() -> None:
    own = Path(folder_paths.models_dir, "artflow")
    saved = Path(folder_paths.get_output_directory(), SAVED_STYLES)
    for kind, folder in ((MODELS, own), (MODELS, WEIGHTS), (STYLES, own), (STYLES, saved)):
        folder_paths.add_model_folder_path(kind, str(folder))


def path_of(kind: str, name: str) -> Path:
    return Path(folder_paths.get_full_path_or_raise(kind, name))


def media_path(name: str) -> Path:
    """`name` is in the input folder, unless it ends in " [output]" or " [temp]"."""
    return Path(folder_paths.get_annotated_filepath(name))


def check_media(name: str) -> bool | str:
    """For `validate_inputs`. A pasted picture, or one from the mask editor, is in no list."""
    found = name and folder_paths.exists_annotated_filepath(name)
    return bool(found) or f"there is no file {name!r}; choose or upload one"


def _stored_kind(path: Path) -> str | None:
    """From the header alone, since other packs' models can be huge."""
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["artflow"])
    return header["kind"] if header["version"] <= VERSIONS[header["kind"]] else None


@lru_cache(1 << 16)
def _remembered(question: Callable[[Path], object], path: Path, _stamp: str) -> object:
    with suppress(*MALFORMED):
        return question(path)
    return None


def _ask(question: Callable[[Path], object], path: Path) -> object:
    """None for a file that cannot be read. The host asks for every list on each run, so answers are kept."""
    return _remembered(question, path, stamp(path)) if path.is_file() else None


def _stored(folder: str, suffix: str, kind: str) -> list[str]:
    names = (name for name in folder_paths.get_filename_list(folder) if name.lower().endswith(suffix))
    paths = ((name, folder_paths.get_full_path(folder, name)) for name in names)
    return [name for name, path in paths if path and _ask(_stored_kind, Path(path)) == kind]


def models() -> list[str]:
    return _stored(MODELS, ".safetensors", "pfn")


def styles() -> list[str]:
    return _stored(STYLES, STYLE_SUFFIX, "style")


def _names_in(folder: Path, wanted: Callable[[Path], object]) -> list[str]:
    return sorted((path.name for path in folder.glob("[!.]*") if wanted(path)), key=natural_order)


def _uploads(wanted: Callable[[Path], object]) -> list[str]:
    return _names_in(Path(folder_paths.get_input_directory()), wanted)


def restorables() -> list[str]:
    def wanted(path: Path) -> object:
        return path.suffix.lower() == ".png" and _ask(has_key, path)

    saved = _names_in(Path(folder_paths.get_output_directory(), RESTORABLES), wanted)
    return [*_uploads(wanted), *(f"{RESTORABLES}/{name} [output]" for name in saved)]


def _examples(wanted: Callable[[Path], bool]) -> list[str]:
    """The host previews only what is in its own folders, so they are copied to the one that it empties on exit."""
    names, temp = _names_in(EXAMPLES, wanted), Path(folder_paths.get_temp_directory())
    temp.mkdir(parents=True, exist_ok=True)
    for name in names:
        if not (temp / name).exists():
            shutil.copy2(EXAMPLES / name, temp)
    return [f"{name} [temp]" for name in names]


def _is_photo(example: Path) -> bool:
    return example.name.startswith("photo_")


def _is_clip(path: Path) -> bool:
    return path.suffix.lower() in CLIP_SUFFIXES


def is_still(path: Path) -> bool:
    header = read_header(path)
    return header.pages == 1 and not header.animated


def _uploaded_stills() -> list[str]:
    return _uploads(lambda path: is_picture(path) and _ask(is_still, path))


def photos() -> list[str]:
    return [*_examples(_is_photo), *_uploaded_stills()]


def paintings() -> list[str]:
    return [*_examples(lambda path: is_picture(path) and not _is_photo(path)), *_uploaded_stills()]


def clips() -> list[str]:
    return [*_examples(_is_clip), *_uploads(_is_clip)]


def new_output(folder: str, name: str, suffix: str) -> Path:
    """An unused path in `folder`, whatever `name` holds. It is numbered as the host numbers its own."""
    name = _UNSAFE.sub("_", name.strip().removesuffix(suffix)[:_LONGEST_NAME]) or "untitled"
    place, stem, first, _, _ = folder_paths.get_save_image_path(f"{folder}/{name}", folder_paths.get_output_directory())
    # The host's count misses a name that differs only in case, which is the same file on a Mac.
    return next(path for number in count(first) if not (path := Path(place, f"{stem}_{number:05}_{suffix}")).exists())


def shown(paths: list[Path]) -> list[str]:
    """Saved files as the page names them."""
    return [f"output/{path.relative_to(folder_paths.get_output_directory()).as_posix()}" for path in paths]
