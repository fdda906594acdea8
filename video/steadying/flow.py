"""Optical flow in plain torch, on the pictures' own device.

1. Each pixel's motion is found from coarse to fine by Lucas and Kanade's method (1981). At each scale a pixel may
   first take over a neighbour's motion, as in PatchMatch (Barnes et al., 2009), which keeps boundaries tight.
2. The camera's motion is fitted to that, as a gently bent affine map. It is zero unless the picture's rim bears it out.
3. A pixel keeps its own motion only where that explains the pictures clearly better than the camera's does. So noise
   moves nothing, and skies and walls, which show no motion of their own, go with the camera.

Nothing here reads a value back from the device. Filters are written as sums of shifted slices, which on a CPU take a
fraction of the time of pooling or convolution. Brightness is in levels, from 0 to 255.
"""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ..bridge import Size, luma, size_of

# The coarsest scale is at least this many pixels across.
_COARSEST_SIDE = 4
# How far away, in pixels of each scale, the neighbours are whose motion a pixel tries.
_NEIGHBOUR_DISTANCE = 5
# A slope of brightness, in levels a pixel, that pulls on the flow as hard as the flow nearby does.
_STIFFNESS = 0.4
# Where the pictures match badly, the flow nearby counts for more, by this share of the squared mismatch.
_MISMATCH_STIFFNESS = 0.1
# Mismatches of fewer levels than this are all as good as each other.
_FAINTEST_MISMATCH = 0.25
# A change of exposure is judged from pixels this far apart.
_TONE_SAMPLING = 16

# The camera is first fitted to every fourth pixel. Each round then heeds less those this many pixels off the last.
_CAMERA_SAMPLING = 4
_CAMERA_TOLERANCES = (1.0, 0.2)
# It is then refined on the pictures, where pixels this many levels off count for little.
_CAMERA_MISMATCH = 6.0
# The camera has moved if the rim says so by this many standard errors. So many neighbouring pixels share their noise.
_CAMERA_CERTAINTY = 4.0
_PIXELS_PER_VOTE = 16
# Motion within this many pixels of the camera's bends it nearby, wherever there is more detail than the second.
_MOST_PARALLAX, _LEAST_SAY = 0.3, 0.03

# A pixel moves by itself from this advantage over the camera, in a small window or a wide one. Noise stays below both.
_NEAR_ADVANTAGE, _WIDE_ADVANTAGE = 0.6, 0.2
_ADVANTAGE_RAMP = 0.1
_WIDE_PASSES = 4


def _padded(values: Tensor, margin: int) -> Tensor:
    return F.pad(values, (margin,) * 4, "replicate")


def _blurred(values: Tensor, passes: int = 1) -> Tensor:
    """The mean over 3 x 3 pixels, `passes` times over."""
    values = _padded(values, passes)
    for _ in range(passes):
        values = (values[:, :, :-2] + values[:, :, 1:-1]).add_(values[:, :, 2:])
        values = (values[..., :-2] + values[..., 1:-1]).add_(values[..., 2:])
    return values.mul_(9.0**-passes)


def _smoothed(values: Tensor) -> Tensor:
    """With weights 1, 3, 3, 1. Every other pixel of the result, from its first to its last, is `values` halved."""
    height, width = size_of(values)
    values = F.pad(values, (1, 1 + width % 2, 1, 1 + height % 2), "replicate")
    values = (values[:, :, :-3] + values[:, :, 3:]).add_(values[:, :, 1:-2], alpha=3).add_(values[:, :, 2:-1], alpha=3)
    values = (values[..., :-3] + values[..., 3:]).add_(values[..., 1:-2], alpha=3).add_(values[..., 2:-1], alpha=3)
    return values.mul_(1 / 64)


def _every_other(values: Tensor) -> Tensor:
    return values[:, :, ::2, ::2].contiguous()


def _doubled(values: Tensor, size: Size) -> Tensor:
    """Bilinear. `size` is twice that of `values`, or one less."""
    values = _padded(values, 1)
    middle = values[..., 1:-1]
    values = torch.stack([middle.lerp(values[..., :-2], 0.25), middle.lerp(values[..., 2:], 0.25)], 4).flatten(3)
    middle = values[:, :, 1:-1]
    values = torch.stack([middle.lerp(values[:, :, :-2], 0.25), middle.lerp(values[:, :, 2:], 0.25)], 3).flatten(2, 3)
    return values[:, :, : size[0], : size[1]]


@lru_cache(32)
def _coordinates(size: Size, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each pixel's (1, x, y), with x and y from -1 to 1, and the width and height of a pixel in those units."""
    y, x = torch.meshgrid(*(torch.linspace(-1, 1, side, device=device) for side in size), indexing="ij")
    pixel = torch.stack([x.new_full((1, 1), 2 / max(1, side - 1)) for side in reversed(size)])
    return torch.stack([torch.ones_like(x), x, y])[None], pixel[None]


class _Scale:
    """The two pictures at one size. They are given at twice that size, as `_smoothed` leaves them."""

    def __init__(self, now: Tensor, before: Tensor) -> None:
        # `before` keeps its finer grid: reading between the pixels of a coarse one would overstate small motions.
        self.now, self.before = _every_other(now), before
        self.size = size_of(self.now)
        self.basis, self.pixel = _coordinates(self.size, now.device)
        around = _padded(self.now, 1)
        across = around[:, :, 1:-1, 2:] - around[:, :, 1:-1, :-2]
        down = around[:, :, 2:, 1:-1] - around[:, :, :-2, 1:-1]
        self.gradient = torch.cat([across, down], 1).mul_(0.5)

    def mismatch(self, flow: Tensor) -> Tensor:
        """`before`, moved along the flow, less `now`. Past its edges, `before` repeats them."""
        places = torch.addcmul(self.basis[:, 1:], flow, self.pixel).clamp_(-1, 1)
        return F.grid_sample(
            self.before.expand(len(flow), -1, -1, -1), places.permute(0, 2, 3, 1), align_corners=True
        ).sub_(self.now)

    def in_view(self, flow: Tensor) -> Tensor:
        """1 where the flow leads to a place inside `before`, and 0 from a pixel outside it."""
        beyond = torch.addcmul(self.basis[:, 1:], flow, self.pixel).abs_().sub_(1).div_(self.pixel)
        return 1 - beyond.amax(1, keepdim=True).clamp_(0, 1)


def _exposure(now: Tensor, before: Tensor) -> Tensor:
    """The gain from `before` to `now` that dark and bright tones all bear out. Motion rarely changes them all."""
    sample = torch.cat([now[..., ::_TONE_SAMPLING, ::_TONE_SAMPLING], before[..., ::_TONE_SAMPLING, ::_TONE_SAMPLING]])
    tones = sample.flatten(1).sort().values
    # Five tones, from the lower quartile nearly to the brightest.
    tones = tones[:, tones.shape[1] // 4 :: tones.shape[1] // 6 + 1] + 1
    gains = tones[0] / tones[1]
    return gains.amin().clamp(min=1) * gains.amax().clamp(max=1)


def _cost(mismatch: Tensor) -> Tensor:
    """How badly the pictures match around each pixel. Uses up `mismatch`."""
    return _blurred(mismatch.abs_()).add_(_FAINTEST_MISMATCH)


def _advantage(cost: Tensor, other_cost: Tensor) -> Tensor:
    """From -1 to 1. As a ratio, it means the same in a noisy clip as in a clean one."""
    return (other_cost - cost).div_(other_cost + cost)


def _borrowed(scale: _Scale, flow: Tensor) -> Tensor:
    """Each pixel takes whichever fits best of its own motion and four neighbours', and the mean of those that tie."""
    (height, width), far = scale.size, _NEIGHBOUR_DISTANCE
    around = _padded(flow, far)
    corners = (far, far), (0, far), (2 * far, far), (far, 0), (far, 2 * far)
    flows = torch.cat([around[:, :, top : top + height, left : left + width] for top, left in corners])
    weights = _cost(scale.mismatch(flows)).square_().square_().square_().reciprocal_()
    return flows.mul_(weights).sum(0, keepdim=True).div_(weights.sum(0))


def _refined(scale: _Scale, flow: Tensor) -> Tensor:
    """One step of Lucas and Kanade's method.

    Over a window, the new flow u minimises (gradient . (u - flow) + mismatch)^2 + stiffness |u - flow|^2.
    """
    mismatch, in_view = scale.mismatch(flow), scale.in_view(flow)
    gradient = scale.gradient * in_view
    target = (scale.gradient * flow).sum(1, keepdim=True).sub_(mismatch)
    stiffness = mismatch.square_().mul_(in_view).mul_(_MISMATCH_STIFFNESS).add_(_STIFFNESS**2)
    # The normal equations are [[xx, xy], [xy, yy]] u = pull.
    diagonal = torch.addcmul(stiffness, gradient, scale.gradient)
    xy = gradient[:, :1] * scale.gradient[:, 1:]
    pull = (gradient * target).addcmul_(stiffness, flow)
    diagonal, xy, pull = _blurred(torch.cat([diagonal, xy, pull], 1), 2).split([2, 1, 2], 1)
    determinant = (diagonal[:, :1] * diagonal[:, 1:]).addcmul_(xy, xy, value=-1)
    return diagonal.flip(1).mul_(pull).addcmul_(xy, pull.flip(1), value=-1).div_(determinant)


def _least_squares(terms: Tensor, count: int, weights: Tensor) -> Tensor:
    """The mix of the first `count` rows of `terms` that comes nearest to each later row, as (later rows, count).

    It is solved by Gauss-Jordan elimination, since `torch.linalg` waits for the device or is missing from it.
    """
    # A little on the diagonal gives a blank picture the answer 0.
    system = torch.eye(count, len(terms), device=terms.device).addmm_(terms[:count] * weights, terms.T, beta=1e-2)
    for index in range(count):
        row = system[index] / system[index, index]
        system.addr_(system[:, index].clone(), row, alpha=-1)
        system[index] = row
    return system[:, count:].T


def _main_motion(scale: _Scale, flow: Tensor) -> Tensor:
    """The affine flow that most of the picture's detail follows."""
    planes = torch.cat([scale.basis, flow, scale.gradient], 1)
    terms, gradient = planes[0, :, ::_CAMERA_SAMPLING, ::_CAMERA_SAMPLING].flatten(1).split([5, 2])
    # Any detail has one say, however strong it is, and more the further out it lies, away from the subject.
    detail = gradient.square().sum(0)
    say = detail / (detail + 1) * terms[1:3].square().amax(0)
    affine = _least_squares(terms, 3, say)
    for tolerance in _CAMERA_TOLERANCES:
        misses = (affine @ terms[:3] - terms[3:]).square_().sum(0)
        affine = _least_squares(terms, 3, say / misses.div_(tolerance**2).add_(1).square_())
    return (affine @ scale.basis.flatten(2)).view(flow.shape)


def _camera(scale: _Scale, flow: Tensor) -> tuple[Tensor, Tensor]:
    """The camera's flow, and the part of any mismatch that is only a change of exposure or a fade."""
    camera = _main_motion(scale, flow)
    mismatch = scale.mismatch(camera)
    weights = scale.in_view(camera).div_(_blurred(mismatch.square()).mul_(_CAMERA_MISMATCH**-2).add_(1).square_())
    basis = scale.basis[0].flatten(1)
    motions = (scale.gradient.view(2, 1, -1) * basis).flatten(0, 1)
    lights = torch.cat([basis[:1], scale.now.add(mismatch, alpha=0.5).view(1, -1)])
    step = _least_squares(torch.cat([motions, lights, mismatch.view(1, -1)]), 8, weights.flatten())
    return camera - (step[0, :6].view(2, 3) @ basis).view_as(camera), (step[:, 6:] @ lights).view_as(mismatch)


def _parallax(scale: _Scale, rest: Tensor) -> Tensor:
    """The small, smooth part of the `rest` of the flow, which an affine map misses since things lie at many depths."""
    detail = scale.gradient.square()
    say = detail / (detail + 1) / rest.square().sum(1, keepdim=True).div_(_MOST_PARALLAX**2).add_(1).square_()
    halved = _every_other(_smoothed(torch.cat([say * rest, say], 1)))
    total, says = _blurred(_every_other(_smoothed(halved)), _WIDE_PASSES).chunk(2, 1)
    return _doubled(_doubled(total / (says + _LEAST_SAY), size_of(halved)), scale.size)


def _camera_moved(scale: _Scale, cost: Tensor, opposite_cost: Tensor, still_cost: Tensor) -> Tensor:
    """1 or 0, by a vote of the top and the sides. A subject in front of a plain wall often reaches the bottom.

    Reading between pixels smooths noise, which favours any motion over none. It favours the opposite motion as much.
    """
    rim = torch.maximum(scale.basis[:, 1:2].abs(), -scale.basis[:, 2:]).square_().square_().square_()
    votes = _advantage(cost, opposite_cost).mul_(rim)
    standard_error = (votes.square().sum() * _PIXELS_PER_VOTE).sqrt()
    beats_stillness = _advantage(cost, still_cost).mul_(rim).sum() > 0
    return ((votes.sum() > _CAMERA_CERTAINTY * standard_error) & beats_stillness).float()


def _own_share(advantage: Tensor) -> Tensor:
    """From 0 to 1. The wide window finds slow or faint things, except where the pixel itself speaks against it."""
    wide = _doubled(_blurred(_every_other(_smoothed(advantage)), _WIDE_PASSES), size_of(advantage))
    excess = torch.maximum(advantage - _NEAR_ADVANTAGE, advantage.clamp(max=0).add_(wide).sub_(_WIDE_ADVANTAGE))
    return excess.div_(_ADVANTAGE_RAMP).clamp_(0, 1)


# Inference mode saves a tenth of the time, most of which goes on the overhead of small operations.
@torch.inference_mode()
def _flow_at_half_size(now: Tensor, before: Tensor) -> Tensor:
    now, before = (luma(picture.float()).mul_(255) for picture in (now, before))
    scales = [_Scale(_smoothed(now), _smoothed(before.mul_(_exposure(now, before))))]
    while min(scales[-1].size) >= 2 * _COARSEST_SIDE:
        scales.append(_Scale(_smoothed(scales[-1].now), _smoothed(_every_other(scales[-1].before))))
    finest, coarsest = scales[0], scales.pop()
    flow = _refined(coarsest, torch.zeros_like(coarsest.gradient))
    for scale in reversed(scales):
        flow = _refined(scale, _borrowed(scale, _doubled(flow * 2, scale.size)))

    camera, light = _camera(finest, flow)
    camera += _parallax(finest, flow - camera)
    mismatches = [finest.mismatch(torch.cat([flow, camera, -camera])), _every_other(finest.before) - finest.now]
    own_cost, camera_cost, opposite_cost, still_cost = _cost(torch.cat(mismatches).sub_(light)).split(1)
    moved = _camera_moved(finest, camera_cost, opposite_cost, still_cost)
    share = _own_share(_advantage(own_cost, still_cost.lerp(camera_cost, moved)))
    return (camera * moved).lerp_(flow, share)


def find_flow(now: Tensor, before: Tensor) -> Tensor:
    """For each pixel of `now`, the way to its place in `before`: (1, 2, h, w), in pixels, x first.

    The pictures are (1, 3, h, w), in 0..1.
    """
    return _doubled(_flow_at_half_size(now, before) * 2, size_of(now))
