"""The envelope of every file that users keep: safetensors, with a versioned header and a checksum."""

import hashlib
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ..errors import ArtFlowError, blaming
from .files import replacing, require_file, whole_file

# The newest format of each kind. A change to one kind leaves the others readable by older releases.
VERSIONS = {"pfn": 2, "glow": 1, "style": 2, "key": 2, "lettering": 1}
# What reading a header or tensors that are not as they should be can raise.
MALFORMED = (SafetensorError, OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError)
_NOUNS = {
    "pfn": "a model",
    "glow": "a Glow model",
    "style": "a style file",
    "key": "a restore key",
    "lettering": "a writing finder",
}


@dataclass(frozen=True)
class Document:
    """What one stored file holds. `version` is its kind's format, so readers can tell an old file from a new one."""

    kind: str
    fields: dict[str, Any]
    tensors: dict[str, Tensor]
    version: int = 1

    def checksum(self) -> str:
        digest = hashlib.sha256(json.dumps([self.kind, self.fields], sort_keys=True).encode())
        for name, tensor in sorted(self.tensors.items()):
            digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
            digest.update(tensor.flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def to_bytes(self) -> bytes:
        header = {"version": self.version, "kind": self.kind, "fields": self.fields, "sha256": self.checksum()}
        tensors = {name: tensor.contiguous() for name, tensor in self.tensors.items()}
        return safetensors.torch.save(tensors, {"artflow": json.dumps(header)})

    def save(self, path: Path) -> None:
        with whole_file(path) as partial:
            partial.write_bytes(self.to_bytes())


def parse_document(data: bytes, kind: str, subject: object) -> Document:
    with blaming(subject, f"is damaged, or is not {_NOUNS[kind]}", *MALFORMED):
        tensors = safetensors.torch.load(data)
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__", {})
        if "artflow" not in metadata:
            raise ArtFlowError(f"{subject}: is not {_NOUNS[kind]} made by ArtFlow")
        header = json.loads(metadata["artflow"])
        if header["kind"] != kind:
            raise ArtFlowError(f"{subject}: is {_NOUNS[header['kind']]}, not {_NOUNS[kind]}")
        if header["version"] not in range(1, VERSIONS[kind] + 1):
            raise ArtFlowError(f"{subject}: has format version {header['version']}; update ArtFlow to read it")
        document = Document(kind, header["fields"], tensors, header["version"])
        if document.checksum() != header["sha256"]:
            raise ArtFlowError(f"{subject}: is damaged (its checksum does not match)")
        if not all(tensor.isfinite().all() for tensor in tensors.values() if tensor.is_floating_point()):
            raise ArtFlowError(f"{subject}: holds numbers that are not finite")
        return document


def load_document(path: Path, kind: str, most_bytes: int) -> Document:
    require_file(path)
    if path.stat().st_size > most_bytes:
        raise ArtFlowError(f"{path}: is over the limit of {most_bytes >> 20} MiB for {_NOUNS[kind]}")
    with blaming(path, "cannot be read", OSError):
        return parse_document(path.read_bytes(), kind, path)


def save_state(path: Path, state: dict[str, Any]) -> None:
    """For resuming a job. Through memory, as torch would hide a full disk behind its own error."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    with replacing(path) as partial:
        partial.write_bytes(buffer.getbuffer())
