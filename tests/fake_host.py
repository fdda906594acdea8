"""Just enough of ComfyUI to load the pack and call its nodes. test_real_comfyui.py runs the real one."""

import asyncio
import importlib.util
import json
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import torch
from media import ROOT, scene

# What ArtFlow can use elsewhere, but a stock ComfyUI lacks.
NOT_IN_THE_HOST = ("cv2", "tifffile", "imagecodecs", "pillow_heif", "ray", "matplotlib", "skimage")
WIDGETS = ("Float", "Int", "Boolean", "Combo", "String")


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
    def __init__(self, base, monkeypatch, device="cpu"):
        (base / "input").mkdir()
        self.base, self.folders, self.updates, self.loaded = base, defaultdict(list), [], []
        self.cancel_after = None
        io = SimpleNamespace(
            **{kind: socket(kind) for kind in ("Image", "Mask", "Video", "MultiType", *WIDGETS)},
            Custom=socket,
            ComfyNode=object,
            Schema=SimpleNamespace,
            NodeOutput=lambda *values, ui=None: SimpleNamespace(values=values, ui=ui),
            FolderType=SimpleNamespace(output="output"),
            UploadType=SimpleNamespace(image="image", video="video"),
        )
        cpu = partial(torch.device, "cpu")
        management = SimpleNamespace(
            get_torch_device=partial(torch.device, device),
            unet_offload_device=cpu,
            intermediate_device=cpu,
            load_models_gpu=lambda patchers, **_: self.loaded.extend(patchers),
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
                ui=SimpleNamespace(SavedResult=lambda *given: given),
                ComfyExtension=object,
                InputImpl=SimpleNamespace(VideoFromFile=FileVideo, VideoFromComponents=TensorVideo),
            ),
            "folder_paths": SimpleNamespace(
                **{f"get_{name}_directory": partial(str, base / name) for name in ("input", "output", "temp")},
                models_dir=str(base / "models"),
                add_model_folder_path=lambda kind, path: self.folders[kind].append(Path(path)),
                get_filename_list=lambda kind: [path.name for path in self.files(kind)],
                get_full_path=self.full_path,
                get_full_path_or_raise=self.full_path,
                get_save_image_path=self.save_path,
                get_annotated_filepath=self.media_path,
                exists_annotated_filepath=lambda name: self.media_path(name).exists(),
            ),
        }
        for name, module in {**modules, **dict.fromkeys(NOT_IN_THE_HOST)}.items():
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

    def full_path(self, kind, name):
        return next(path for path in self.files(kind) if path.name == name)

    def media_path(self, name):
        name, _, folder = name.removesuffix("]").partition(" [")
        return self.base / (folder or "input") / name

    def save_path(self, prefix, root):
        path = Path(root, prefix)
        return path.parent, path.name, 1, None, None

    def check_cancelled(self):
        if self.cancel_after is not None and len(self.updates) >= self.cancel_after:
            raise Cancelled

    def inputs(self, name):
        return self.nodes[f"ArtFlow{name}"].define_schema().inputs

    def widgets(self, name):
        """In the page's order, which has the required ones first."""
        return sorted((each for each in self.inputs(name) if each.kind in WIDGETS), key=lambda each: each.optional)

    def __call__(self, node, /, **inputs):
        """A node's first output. Checks the inputs against its schema, and that it leaves them as they were."""
        declared = self.inputs(node)
        assert {each.name for each in declared if not each.optional} <= set(inputs) <= {each.name for each in declared}
        tensors = [(value, value.clone()) for value in inputs.values() if isinstance(value, torch.Tensor)]
        with torch.inference_mode():
            self.last = self.nodes[f"ArtFlow{node}"].execute(**inputs)
        assert all(torch.equal(*pair) for pair in tensors)
        return self.last.values[0] if self.last.values else None

    def run(self, path, video):
        """What reaches the Save or Preview node of a saved workflow. Its loaders give tiny pictures, and `video`."""
        workflow = json.loads(path.read_text())
        nodes = {node["id"]: node for node in workflow["nodes"]}
        sources = {link[0]: nodes[link[1]] for link in workflow["links"]}

        def output_of(node):
            inputs = {each["name"]: output_of(sources[each["link"]]) for each in node["inputs"] if each["link"]}
            name, saved = node["type"].removeprefix("ArtFlow"), node.get("widgets_values") or []
            if name != node["type"]:
                for widget, value in zip(self.widgets(name), saved, strict=False):
                    assert value == node["widgets_values_named"][widget.name]
                    assert widget.options is None or value in widget.options
                    inputs[widget.name] = value
            if name in ("LoadImage", "Photo", "Painting"):
                return scene(40, 48, node["id"]).movedim(1, -1)
            if name in ("LoadVideo", "Footage"):
                return video
            if name != node["type"]:
                return self(name, **inputs)
            (given,) = inputs.values()
            return given[..., 0] if name == "ImageToMask" else given

        (end,) = (node for node in nodes.values() if node["type"] in ("SaveImage", "PreviewImage", "SaveVideo"))
        return output_of(end)
