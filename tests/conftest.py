import os
import re

import pytest
import torch
from media import PAINTING, random_pfn

from artflow_nodes import Stylizer, load_pfn, read_picture, write_picture
from artflow_nodes.__main__ import main
from artflow_nodes.flow.checkpoint import save_network
from artflow_nodes.pictures import cover
from video.stylize import main as video_main

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session")
def pfn():
    return load_pfn(device="cpu", precision="fp32")


@pytest.fixture(scope="session")
def painting():
    return cover(read_picture(PAINTING), (128, 160))


@pytest.fixture(scope="session")
def stylizer(pfn, painting):
    return Stylizer(pfn, painting)


@pytest.fixture(scope="session")
def style_path(tmp_path_factory, painting):
    path = tmp_path_factory.mktemp("style") / "style.png"
    write_picture(path, painting)
    return path


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "other.safetensors"
    save_network(path, random_pfn(), method="adain")
    return path


def _command(entry, capsys):
    def run(*arguments, fails=None):
        """Gives standard error, less the device's name. `fails` is text that an error's one line must hold."""
        status = entry([str(each) for each in arguments])
        run.out, run.err = capsys.readouterr()
        error = re.sub(r"(?m)^device: .*\n", "", run.err)
        assert (status != 0) == (fails is not None), error
        if fails is not None:
            assert fails in error
            assert re.search(r"\b[1-9]\d* failed", run.out) or len(error.strip().splitlines()) == 1
        return error

    return run


@pytest.fixture
def artflow(capsys):
    return _command(main, capsys)


@pytest.fixture
def artflow_video(capsys):
    return _command(video_main, capsys)


@pytest.fixture
def copy(artflow_video, style_path, tmp_path):
    """The video command at strength 0, to see what reading and writing do by themselves."""

    def run(source, name="out.mp4", *options):
        run.notices = artflow_video(
            source, style_path, "--strength", 0, "--quality", 100, "-o", tmp_path / name, *options
        )
        return tmp_path / name

    return run
