"""Random convolutions, and what each direct route needs of them."""

from fastconv._conv.choice import DIRECT_ROUTES
from hypothesis import strategies as st

ROUTES = {route.name: route for route in DIRECT_ROUTES}
# What a convolution must be like for each route to apply.
NEEDS = {
    "pixel_lanes": {},
    "channel_lanes": {},
    "depthwise_planes": {"transposed": False, "inputs": (1, 1, 2, 5), "outputs": (1,)},
    "depthwise_channels": {"groups": (2, 3, 8, 19, 70), "inputs": (1,), "outputs": (1,)},
    "dots": {"transposed": False, "groups": (1, 1, 2, 19), "outputs": (1, 2, 5, 34)},
}


@st.composite
def convolutions(draw, transposed=None, groups=(1, 1, 2, 3, 19, 70), inputs=None, outputs=None):
    transposed = draw(st.booleans()) if transposed is None else transposed
    rank = draw(st.integers(1, 3))

    def each(low, high):
        return tuple(draw(st.integers(low, high)) for _ in range(rank))

    groups = draw(st.sampled_from(groups))
    channels = (1, 1, 2) if groups > 3 else (1, 2, 3, 5, 8, 12, 17, 34, 70)
    inputs, outputs = (draw(st.sampled_from(given or channels)) for given in (inputs, outputs))
    kernel, dilation = each(1, [9, 5, 3][rank - 1]), each(1, draw(st.sampled_from([1, 3])))
    size = each(1, [90, 19, 5][rank - 1])
    most_stride = draw(st.sampled_from([[9, 4, 2][rank - 1], 1]))
    options = {"stride": each(1, most_stride), "dilation": dilation, "groups": groups}
    options["padding"] = draw(st.sampled_from(["same", "same_lower", None, None, None]))
    if options["padding"] is None:
        options["padding"] = tuple(zip(each(0, 4), each(0, 4)))
        if transposed:
            options["output_padding"] = each(0, 3)
        size = tuple(
            n + (8 if transposed else (k - 1) * d) for n, k, d in zip(size, kernel, dilation)
        )
    first = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    x_shape = (draw(st.integers(1, 3)) if rank < 3 else 1, groups * inputs, *size)
    return name_of(transposed, rank), x_shape, (*first, *kernel), groups * outputs, options


def name_of(transposed, rank):
    return f"conv{'_transpose' * transposed}{rank}d"
