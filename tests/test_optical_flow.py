import pytest
import torch
import torch.nn.functional as F
from media import scene

from video.steadying.flow import find_flow

HEIGHT, WIDTH = 120, 160
# Each pixel's (x, y) from the centre.
PLACES = torch.stack(
    torch.meshgrid(torch.arange(WIDTH) - (WIDTH - 1) / 2, torch.arange(HEIGHT) - (HEIGHT - 1) / 2, indexing="xy")
)[None]


def vector(x, y):
    return torch.tensor([x, y], dtype=torch.float32).view(1, 2, 1, 1)


def world(seed):
    return scene(2 * HEIGHT, 2 * WIDTH, seed)


def view(picture, places=PLACES):
    grid = (places / vector(WIDTH, HEIGHT)).permute(0, 2, 3, 1)
    return F.grid_sample(picture, grid, "bicubic", align_corners=False)


def filmed(*pictures, noise=2, seed=0):
    generator = torch.Generator().manual_seed(seed)
    noisy = (picture * 255 + noise * torch.randn(picture.shape, generator=generator) for picture in pictures)
    return [picture.round().clamp(0, 255) / 255 for picture in noisy]


def error(flow, truth):
    return (flow - truth).norm(dim=1, keepdim=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shift", "zoom"),
    [((0.1, 0), 0), ((0.6, -0.3), 0), ((-3.3, 1.5), 0), ((11.2, 4), 0), ((0, 0), 0.01), ((1, 2), -0.05)],
)
def test_pans_and_zooms_are_found_to_a_tenth_of_a_pixel(shift, zoom, seed):
    truth = vector(*shift) + zoom * PLACES
    flow = find_flow(*filmed(view(world(seed), PLACES + truth), view(world(seed)), seed=seed))
    assert error(flow, truth)[..., 14:-14, 14:-14].mean() < 0.1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("contrast", [0, 0.1, 1])
@pytest.mark.parametrize("noise", [0, 1, 4])
def test_noise_on_a_still_scene_is_no_motion_at_all(noise, contrast, seed):
    still = 0.5 + contrast * (view(world(seed)) - 0.5)
    assert not find_flow(*filmed(still, still, noise=noise, seed=seed)).any()


@pytest.mark.parametrize("shift", [(0, 0), (2.2, 1)])
def test_a_fade_is_no_motion(shift):
    flow = find_flow(*filmed(0.9 * view(world(0), PLACES + vector(*shift)), view(world(0))))
    assert error(flow, vector(*shift)).mean() < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_plain_sky_goes_with_the_pan(seed):
    landscape, truth = world(seed), vector(2.4, 0.5)
    landscape[:, :, :HEIGHT] = 0.7
    flow = find_flow(*filmed(view(landscape, PLACES + truth), view(landscape), seed=seed))
    assert error(flow, truth)[:, :, : HEIGHT // 3].max() < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_a_pan_past_things_at_several_depths_is_followed(seed):
    truth = vector(2, 0) + vector(0.2, 0) * torch.cos(PLACES[:, :1] * (2 * torch.pi / WIDTH))
    flow = find_flow(*filmed(view(world(seed), PLACES + truth), view(world(seed)), seed=seed))
    assert error(flow, truth)[..., 14:-14, 14:-14].mean() < 0.04


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("contrast", "pan"), [(1, (0, 0)), (1, (-2, 0.5)), (0, (0, 0))])
def test_a_moving_thing_keeps_its_motion_to_itself(contrast, pan, seed):
    backdrop, own, radius = 0.5 + contrast * (world(seed) - 0.5), vector(3.4, -1.2), 30

    def picture(step):
        on_thing = PLACES + step * own
        inside = on_thing.norm(dim=1, keepdim=True) < radius
        return torch.where(inside, view(world(seed + 10), on_thing), view(backdrop, PLACES + step * vector(*pan)))

    flow = find_flow(*filmed(picture(1), picture(0), seed=seed))
    from_edge = (PLACES + own).norm(dim=1, keepdim=True) - radius
    assert error(flow, own)[from_edge < -5].mean() < 0.3
    assert error(flow, vector(*pan))[(from_edge > 8) & (from_edge < 16)].mean() < 0.3
    assert error(flow, vector(*pan))[from_edge > 20].mean() < 0.05


def test_a_hundred_frames_of_a_pan_drift_by_under_a_pixel():
    step = vector(0.37, 0.11)
    frames = filmed(*(view(world(0), PLACES + (index - 50) * step) for index in range(101)))
    travelled = sum(map(find_flow, frames[1:], frames))
    assert error(travelled, 100 * step).mean() < 1


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 2), (7, 3), (33, 47), (17, 300)])
def test_any_size_gives_a_finite_flow_and_always_the_same(size):
    now, before = scene(*size), scene(*size, seed=1)
    flow = find_flow(now, before)
    assert flow.shape == (1, 2, *size)
    assert flow.isfinite().all()
    assert torch.equal(flow, find_flow(now, before))


def test_it_stays_on_the_device_and_reads_nothing_back():
    # A meta tensor has no values, so reading one, or mixing it with a tensor on the CPU, raises an error.
    picture = torch.empty(1, 3, 24, 32, device="meta")
    assert find_flow(picture, picture).device.type == "meta"
