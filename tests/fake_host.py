"""Just enough of ComfyUI to load the pack and call its nodes. test_real_comfyui.py runs the real one."""

import asyncio
import importlib.util
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import torch
from media import ROOT


class Cancelled(BaseException):
    pass


def socket(kind):
    def make(name, options=None, **settings):
        return SimpleNamespace(kind=kind, id=name, name=name, options=options, **{"optional": False, **settings})

    return SimpleNamespace(Input=make, Output=make)


class FileVideo:
    def __init__(self, source, window=(0, 0)):
        self.get_stream_source, self.get_active_trim_window = lambda: source, lambda: window


class TensorVideo:
    def __init__(self, images, frame_rate, audio=None):
        self.get_components = lambda: SimpleNamespace(images=images, frame_rate=frame_rate, audio=audio)
        self.get_active_trim_window = lambda: (0, 0)


class Host:
    def __init__(self, base, monkeypatch):
        self.base, self.folders, self.updates, self.loads, self.cancel_after = base, defaultdict(list), [], 0, None
        io = SimpleNamespace(
            **{
                kind: socket(kind)
                for kind in ("Image", "Mask", "Video", "Float", "Int", "Boolean", "Combo", "MultiType")
            },
            Custom=socket,
            ComfyNode=object,
            Schema=SimpleNamespace,
            NodeOutput=lambda *values, ui=None: values,
            FolderType=SimpleNamespace(output="output"),
            UploadType=SimpleNamespace(image="image"),
        )
        cpu = partial(torch.device, "cpu")
        management = SimpleNamespace(
            get_torch_device=cpu,
            unet_offload_device=cpu,
            intermediate_device=cpu,
            load_models_gpu=lambda *_, **__: setattr(self, "loads", self.loads + 1),
            throw_exception_if_processing_interrupted=self.check_cancelled,
        )
        modules = {
            "comfy": SimpleNamespace(model_management=management),
            "comfy.model_patcher": SimpleNamespace(ModelPatcher=lambda *given: given),
            "comfy.utils": SimpleNamespace(
                ProgressBar=lambda _: SimpleNamespace(update_absolute=lambda *u: self.updates.append(u))
            ),
            "comfy_api.latest": SimpleNamespace(
                io=io,
                ui=SimpleNamespace(SavedResult=lambda *given: given, SavedImages=list),
                ComfyExtension=object,
                InputImpl=SimpleNamespace(VideoFromFile=FileVideo, VideoFromComponents=TensorVideo),
            ),
            "folder_paths": SimpleNamespace(
                **{f"get_{name}_directory": partial(str, base / name) for name in ("input", "output", "temp")},
                models_dir=str(base / "models"),
                add_model_folder_path=lambda kind, path: self.folders[kind].append(Path(path)),
                get_filename_list=lambda kind: [path.name for path in self.files(kind)],
                get_full_path_or_raise=lambda kind, name: next(path for path in self.files(kind) if path.name == name),
                get_save_image_path=self.save_path,
                get_annotated_filepath=lambda name: base / "output" / name.removesuffix(" [output]"),
            ),
        }
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        # As the host does: by path, under a name that no import statement could spell.
        name = f"/custom_nodes/any-name-{base.name}"
        spec = importlib.util.spec_from_file_location(name, ROOT / "__init__.py")
        sys.modules[name] = self.pack = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.pack)
        classes = asyncio.run(asyncio.run(self.pack.comfy_entrypoint()).get_node_list())
        self.nodes = {node.define_schema().node_id: node for node in classes}

    def files(self, kind):
        return [path for folder in self.folders[kind] for path in folder.glob("*")]

    def save_path(self, prefix, root):
        folder = Path(root, prefix).parent
        return folder, None, len(list(folder.glob("*"))) + 1, None, None

    def check_cancelled(self):
        if self.cancel_after is not None and len(self.updates) >= self.cancel_after:
            raise Cancelled

    def __call__(self, name, **inputs):
        """A node's first output. Checks the inputs against its schema, and that it leaves them as they were."""
        node = self.nodes[f"ArtFlow{name}"]
        declared = node.define_schema().inputs
        assert {each.name for each in declared if not each.optional} <= set(inputs) <= {each.name for each in declared}
        tensors = [(value, value.clone()) for value in inputs.values() if isinstance(value, torch.Tensor)]
        with torch.inference_mode():
            outputs = node.execute(**inputs)
        assert all(torch.equal(*pair) for pair in tensors)
        return outputs[0] if outputs else None
