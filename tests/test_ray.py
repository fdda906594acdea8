"""A real local Ray with two workers, one of which is killed."""

import os
import signal
import threading
import time

import pytest
import torch
from media import ROOT, difference, panning, scene, write_clip

from artflow_nodes import read_picture, write_picture
from artflow_nodes.jobs import Workers

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def cluster():
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    environment = {"env_vars": {"PYTHONPATH": str(ROOT)}}
    yield ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, runtime_env=environment).address_info[
        "gcs_address"
    ]
    ray.shutdown()


def kill_a_busy_worker(started):
    """Once `started` is true. Gives a list that then holds the victim."""
    victims, session = [], ray._private.worker.global_worker.node.get_session_dir_path()

    def watch():
        while not victims:
            time.sleep(0.005)
            for log in os.listdir(f"{session}/logs") if started() else []:
                pid = log.removesuffix(".log").rpartition("_")[2]
                if log.startswith("python-core-worker") and os.path.exists(f"/proc/{pid}"):
                    with open(f"/proc/{pid}/cmdline") as title:
                        if not victims and title.read().startswith("ray::_RayWorker.call"):
                            os.kill(int(pid), signal.SIGKILL)
                            victims.append(pid)

    threading.Thread(target=watch, daemon=True).start()
    return victims


def test_the_shots_of_a_clip(cluster, artflow_video, style_path, tmp_path):
    source = write_clip(
        tmp_path / "a.mp4", [frame for seed in range(4) for frame in panning(26, seed=seed)], sound=["aac"]
    )
    artflow_video(source, style_path, "--device", "cpu", "-o", tmp_path / "plain/%d.png")
    victims = kill_a_busy_worker(lambda: list(tmp_path.glob("spread/.artflow*/*.json"))[1:])
    artflow_video(source, style_path, "--ray", cluster, "-o", tmp_path / "spread/%d.png")
    assert victims
    for number in range(1, 105):
        assert torch.equal(*(read_picture(tmp_path / f"{side}/{number}.png") for side in ("plain", "spread")))


def test_a_clip_with_no_cuts(cluster, artflow_video, style_path, tmp_path):
    job = write_clip(tmp_path / "a.mp4", panning(96), rate=12), style_path, "--method", "wct", "-o"
    artflow_video(*job, tmp_path / "plain/%d.png", "--device", "cpu")
    victims = kill_a_busy_worker(lambda: list(tmp_path.glob("spread/.artflow*/48.lead")))
    artflow_video(*job, tmp_path / "spread/%d.png", "--ray", cluster)
    assert victims
    for number in range(1, 97):
        gap = difference(*(read_picture(tmp_path / f"{side}/{number}.png") for side in ("plain", "spread")))
        assert gap == 0 if number <= 36 else gap < 2


def test_the_files_of_a_folder(cluster, artflow, style_path, tmp_path):
    for seed in range(30):
        write_picture(tmp_path / f"in/{seed}.png", scene(seed=seed))
    artflow("stylize", tmp_path / "in", style_path, "--device", "cpu", "-o", tmp_path / "plain")
    victims = kill_a_busy_worker((tmp_path / "spread/0.png").exists)
    artflow("stylize", tmp_path / "in", style_path, "--ray", cluster, "-o", tmp_path / "spread")
    assert victims
    for seed in range(30):
        assert torch.equal(*(read_picture(tmp_path / f"{side}/{seed}.png") for side in ("plain", "spread")))


def test_each_worker_keeps_one_gpu():
    """Ray only counts GPUs, so it hands out these without there being any."""

    def where(_, device):
        time.sleep(0.05)
        return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], device

    ray.shutdown()
    environment = {"env_vars": {"PYTHONPATH": str(ROOT)}}
    ray.init("local", num_cpus=2, num_gpus=2, include_dashboard=False, runtime_env=environment)
    try:
        places = set(Workers(ray="auto").map(where, range(60)))
    finally:
        ray.shutdown()
    assert len(places) == len({place[0] for place in places}) == len({place[1] for place in places})
    assert {place[2] for place in places} == {"cuda"}
