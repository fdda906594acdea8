"""A shot that is divided among workers. They take turns in this process here; test_ray.py has real ones."""

import errno
from fractions import Fraction
from functools import partial

import pytest
import torch
from media import difference, panning, scene, write_clip

from artflow_nodes import read_picture
from artflow_nodes.jobs import Workers
from video.lead_ins import LeadIn
from video.stream import Stream
from video.stretches import starts_for
from video.writing.segments import SegmentWriter

# The shortest shot that is divided at this rate, and the frames at which its overlap starts and ends.
RATE, COUNT, OVERLAP, JOIN = 12, 96, 36, 48
TWO, ONE = ("--device", "cpu,cpu"), ("--device", "cpu")


def frames_in(folder):
    return torch.cat([read_picture(path) for path in sorted(folder.glob("*.png"))]).float()


def steps(frames):
    return frames.diff(dim=0).abs().mean((1, 2, 3))


@pytest.fixture
def order(monkeypatch):
    """Its one item gives the order in which the stretches run."""
    chosen = [list]
    monkeypatch.setattr(Workers, "map", lambda _, work, items: (work(item, "cpu") for item in chosen[0](items)))
    return chosen


@pytest.fixture
def paint(artflow_video, style_path, tmp_path, order):
    def run(source, name, *options, method="wct", fails=None):
        output = tmp_path / name / "%03d.png"
        artflow_video(source, style_path, "--model", "fast", "--method", method, *options, "-o", output, fails=fails)
        return None if fails else frames_in(output.parent)

    return run


@pytest.fixture
def pan(tmp_path):
    return write_clip(tmp_path / "pan.mp4", panning(COUNT), rate=RATE)


@pytest.mark.parametrize(
    ("workers", "cuts", "done", "expected"),
    [
        (1, [], 0, [0]),
        (4, [], 0, [0, 300, 600, 900]),
        (100, [], 0, list(range(0, 1200, 120))),
        (2, [500], 0, [0, 500]),
        (2, [100], 0, [0, 100, 650]),
        (2, [], 600, [0, 900]),
    ],
)
def test_only_a_shot_well_over_a_share_is_divided(workers, cuts, done, expected):
    starts = starts_for(workers, [Fraction(number, 30) for number in range(1200)], cuts, cuts, Fraction(30), done)
    assert [start.place.number for start in starts] == expected
    for start in starts:
        assert bool(start.lead_in) == (start.place.number not in (0, *cuts))
        assert not start.lead_in or start.lead_in[0].number == max([0, *cuts])


def test_strokes_change_over_with_no_jump(paint, tmp_path, order):
    """The picture changes and then holds, so each stretch is left with the strokes that its own history gave it."""
    drift = [scene(48, 64).lerp(scene(48, 64, 1), min(1, number / 30)) for number in range(COUNT)]
    source = write_clip(tmp_path / "a.mp4", drift, rate=RATE)
    whole, spread = paint(source, "whole", *ONE, method="brush"), paint(source, "spread", *TWO, method="brush")
    assert torch.equal(spread[:OVERLAP], whole[:OVERLAP])
    usual, gap = float(steps(whole)[OVERLAP:].max()), float((spread - whole)[JOIN].abs().mean())
    assert gap > 2 * usual
    assert steps(spread)[OVERLAP - 1 :].max() < usual + gap / 4
    order[0] = reversed
    assert torch.equal(paint(source, "later first", *TWO, method="brush"), spread)


def test_lights_that_dimmed_before_a_join_stay_dim(paint, tmp_path):
    levels = [max(0.4, 1 - number / 12) for number in range(3 * COUNT)]
    source = write_clip(tmp_path / "a.mp4", [scene(32, 48) * level for level in levels], rate=RATE)
    whole, spread = (paint(source, name, *where, method="colour") for name, where in (("a", ONE), ("b", TWO)))
    assert difference(whole[-1].byte(), spread[-1].byte()) < 2


def test_masks_keyframes_and_trims_keep_their_frames(paint, tmp_path):
    """With no steadying a frame owes nothing to the last, so any slip by a frame would show."""
    source = write_clip(tmp_path / "a.mp4", panning(COUNT + 20), rate=RATE)
    stripes = [(torch.arange(64) // 16 == number % 4).float().expand(1, 3, 48, 64) for number in range(COUNT)]
    mask = write_clip(tmp_path / "mask.mp4", stripes, rate=RATE)
    options = ["--steadiness", 0, "--mask", mask, "--keyframes", "strength 0=0.2 8=1"]
    options += ["--start", 0.5, "--duration", 8.5, "--compare"]
    assert torch.equal(paint(source, "whole", *options, *ONE), paint(source, "spread", *options, *TWO))


@pytest.fixture
def stop_at(paint, pan, monkeypatch):
    """Gives a job with short segments that stopped as it wrote its nth frame."""
    monkeypatch.setattr("video.writing.segments.LONGEST", 8)
    job, write = partial(paint, pan, "out"), SegmentWriter.write

    def stop(count, *options):
        calls = iter(range(count))

        def failing(*arguments):
            if next(calls, None) is None:
                raise OSError(errno.EIO, "Broken")
            write(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(SegmentWriter, "write", failing)
            job(*options, fails="Broken")
        return job

    return stop


@pytest.mark.parametrize(("count", "device"), [(42, "cpu,cpu"), (50, "cpu"), (70, "cpu,cpu,cpu")])
def test_a_spread_job_resumes_exactly_on_any_workers(paint, pan, stop_at, monkeypatch, count, device):
    expected, job, pushed, push = paint(pan, "whole", *TWO), stop_at(count, *TWO), [], Stream.push
    monkeypatch.setattr(Stream, "push", lambda *arguments: pushed.append(1) or push(*arguments))
    assert torch.equal(job("--device", device), expected)
    assert len(pushed) == COUNT - count // 8 * 8


@pytest.mark.parametrize("name", ["plan.json", f"{JOIN}.lead"])
def test_a_damaged_plan_or_lead_in_is_redone(paint, pan, stop_at, tmp_path, name):
    job = stop_at(50, *TWO)
    (path,) = tmp_path.glob(f"out/.artflow-work-*/{name}")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    # With no plan, nothing says where the kept segments were meant to meet.
    assert torch.equal(job(*ONE), paint(pan, "whole", *(ONE if name == "plan.json" else TWO)))


def test_segments_from_one_worker_are_not_kept_across_a_new_join(paint, pan, stop_at, tmp_path):
    job = stop_at(70, *ONE)
    next(tmp_path.glob("out/.artflow-work-*/0.video")).write_bytes(b"")
    assert torch.equal(job(*TWO), paint(pan, "whole", *TWO))


def test_the_first_lead_in_to_be_finished_stays(tmp_path):
    lead_in = LeadIn(tmp_path / "1.lead")

    def overtaken():
        lead_in.ensure([], lambda: {"by": "the quicker"})
        yield 0, scene()

    lead_in.ensure(overtaken(), lambda: {"by": "the slower"})
    assert lead_in.memory() == {"by": "the quicker"}
    assert list(tmp_path.iterdir()) == [lead_in.path]


def test_most_of_a_frame_is_unmixed_throughout_an_overlap(tmp_path):
    lead_in, earlier = LeadIn(tmp_path / "1.lead"), torch.zeros(1, 4, 48, 64)
    lead_in.ensure([(0, earlier + 1)], dict)
    mixes = torch.cat([lead_in.mixed_into(earlier, 0, share / 10) for share in range(11)])
    assert mixes[0].max() == 0 and mixes[-1].min() == pytest.approx(1) and mixes.diff(dim=0).min() >= 0
    assert ((mixes > 0.2) & (mixes < 0.8)).float().mean((1, 2, 3)).max() < 0.4
