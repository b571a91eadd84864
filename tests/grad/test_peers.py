"""The gradients are those of PyTorch's autograd in float64, also where the slope jumps."""

import pytest

from fastconv import grad
from tests.grad.support import assert_like

torch = pytest.importorskip("torch")
functional = torch.nn.functional

pytestmark = pytest.mark.any_isa
every_rank = pytest.mark.parametrize("rank", [1, 2, 3])


def assert_like_autograd(rng, name, arrays, *options, forward=None, **keywords):
    """`arrays` are the leading arguments, by name."""
    leaves = [torch.tensor(array, requires_grad=True) for array in arrays.values()]
    y = forward(*leaves) if forward else getattr(functional, name)(*leaves, *options, **keywords)
    dy = rng.standard_normal(tuple(y.shape))
    expected = torch.autograd.grad(y, leaves, torch.tensor(dy))
    results = getattr(grad, name)(dy, *arrays.values(), *options, **keywords, wrt=tuple(arrays))
    for result, tensor in zip(results, expected):
        assert_like(result, tensor.numpy())


def normal(rng, **shapes):
    return {key: rng.standard_normal(shape) for key, shape in shapes.items()}


@every_rank
@pytest.mark.parametrize("groups", [1, 2, 6])
def test_convolutions(rng, rank, groups):
    arrays = normal(
        rng, x=(2, 6, *(9, 8, 7)[:rank]), weight=(6, 6 // groups, *(3, 2, 3)[:rank]), bias=6
    )
    assert_like_autograd(rng, f"conv{rank}d", arrays, 2, 1, 2, groups)
    assert_like_autograd(rng, f"conv_transpose{rank}d", arrays, 3, 2, 1, groups, 2)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_a_padded_convolution_with_a_clip(rng, mode):
    def forward(x, weight):
        return functional.conv2d(functional.pad(x, (2,) * 4, mode), weight).clamp(0, 6)

    # Whole numbers put many sums right on a bound.
    arrays = normal(rng, x=(2, 3, 6, 7), weight=(4, 3, 3, 3))
    arrays = {key: array.round() for key, array in arrays.items()}
    options = {"padding": 2, "padding_mode": mode, "clip": (0, 6)}
    assert_like_autograd(rng, "conv2d", arrays, forward=forward, **options)


@every_rank
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_pooling(rng, rank, ceil_mode):
    arrays = {"x": rng.integers(0, 4, (2, 3, *(10, 8, 7)[:rank])).astype(float)}  # with ties
    assert_like_autograd(rng, f"max_pool{rank}d", arrays, 3, 2, 1, 2, ceil_mode)
    for stride in (1, 2):
        for count_include_pad in (False, True):
            options = 3, stride, 1, ceil_mode, count_include_pad
            assert_like_autograd(rng, f"avg_pool{rank}d", arrays, *options)
    for name in ("adaptive_max_pool", "adaptive_avg_pool"):
        assert_like_autograd(rng, f"{name}{rank}d", arrays, (3, 11, 4)[:rank])


@every_rank
def test_unpooling(rng, rank):
    x = torch.tensor(rng.standard_normal((2, 3, *(9, 7, 5)[:rank])))
    y, indices = getattr(functional, f"max_pool{rank}d")(x, 3, 2, return_indices=True)
    assert_like_autograd(rng, f"max_unpool{rank}d", {"x": y.numpy()}, indices, 3, 2)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("rank", "mode"),
    [(2, "nearest"), (2, "bilinear"), (2, "bicubic"), (3, "nearest"), (3, "bilinear")],
)
def test_sampling(rng, rank, mode, padding_mode, align_corners):
    """In eighths, many points lie right on a pixel, an edge or a mirror."""
    x = rng.standard_normal((2, 3, *[4 + align_corners] * rank))
    grid = rng.integers(-28, 29, (2, *(30, 9, 2)[:rank], rank)) / 8
    for points in (grid, grid / 2, grid + rng.uniform(0, 0.1, grid.shape)):
        arrays = {"x": x, "grid": points}
        assert_like_autograd(rng, "grid_sample", arrays, mode, padding_mode, align_corners)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("size", [(2, 3, 5, 6), (2, 1, 3, 4, 5)])
def test_affine_maps(rng, size, align_corners):
    def forward(x, theta):
        grid = functional.affine_grid(theta, size, align_corners)
        return functional.grid_sample(x, grid, align_corners=align_corners)

    arrays = normal(rng, x=size, theta=(2, len(size) - 2, len(size) - 1))
    assert_like_autograd(rng, "affine_sample", arrays, forward=forward, align_corners=align_corners)
    assert_like_autograd(rng, "affine_grid", {"theta": arrays["theta"]}, size, align_corners)


def test_matmul(rng):
    assert_like_autograd(
        rng, "matmul", normal(rng, a=(2, 1, 3, 4), b=(5, 4, 6)), forward=torch.matmul
    )
