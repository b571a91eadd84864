"""fastconv.onnx against ONNX's own node tests, ONNX Runtime, and the specification's formulas.

`make test` skips this module, as it installs neither library. `make test-peers` runs it.
"""

import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support import BFLOAT16, random_array

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from onnx.reference import ReferenceEvaluator  # noqa: E402

from fastconv.onnx import OPS  # noqa: E402

pytestmark = pytest.mark.any_isa

# How many single-node tests onnx 1.24 has: 170 in all.
NODE_TEST_COUNTS = {
    "AffineGrid": 4,
    "AveragePool": 24,
    "Conv": 6,
    "ConvInteger": 2,
    "ConvTranspose": 11,
    "Gemm": 22,
    "GlobalAveragePool": 2,
    "GlobalMaxPool": 3,
    "GridSample": 18,
    "MatMul": 7,
    "MatMulInteger": 1,
    "MaxPool": 19,
    "MaxUnpool": 4,
    "QLinearMatMul": 8,
    "Resize": 39,
}
# It contradicts ONNX Runtime and PyTorch, and has a test of its own below.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
AUTO_PADS = ["VALID", "SAME_UPPER", "SAME_LOWER"]
BYTES = [np.int8, np.uint8]
seeds, ranks = st.integers(0, 2**32), st.integers(1, 3)


def choose(rng, options):
    return options[rng.integers(len(options))]


class Node:
    """A model of one node, with its inputs. An input of None is left out."""

    def __init__(self, op_type, *arrays, opset=22, outputs=("y",), **attributes):
        helper = onnx.helper
        names = ["" if array is None else f"x{i}" for i, array in enumerate(arrays)]
        self.feeds = {name: np.asarray(array) for name, array in zip(names, arrays) if name}
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
            for name, x in self.feeds.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
        node = helper.make_node(op_type, names, outputs, **attributes)
        graph = helper.make_graph([node], op_type, inputs, results)
        opsets = [helper.make_opsetid("", opset)]
        self.model = helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def run(self, new_ops=OPS):
        return ReferenceEvaluator(self.model, new_ops=new_ops).run(None, self.feeds)

    def run_in_onnxruntime(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(self.model.SerializeToString(), options)
        return session.run(None, self.feeds)

    def assert_gives(self, expected, rtol=0, atol=1e-4):
        assert_close(self.run(), expected, rtol, atol)


def assert_close(results, expected, rtol, atol, name=""):
    for result, wanted in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(result, wanted, name)
        else:
            np.testing.assert_allclose(
                np.float64(result), np.float64(wanted), rtol, atol, err_msg=name
            )


def signal(*values, dtype=np.float32):
    return np.array([[values]], dtype)


def draw_window(rng, rank):
    """Attributes, and the spatial shape of an input that holds the window."""
    kernel, dilations = rng.integers(1, 4, rank), rng.integers(1, 3, rank)
    window = {"kernel_shape": kernel.tolist()}
    if rng.random() < 0.5:
        window["pads"] = rng.integers(0, np.tile(kernel, 2)).tolist()
        window["dilations"], strides = dilations.tolist(), rng.integers(1, 4, rank)
    else:  # ONNX Runtime gets auto_pad right only without dilation, and without gaps
        window["auto_pad"], strides = choose(rng, AUTO_PADS), rng.integers(1, kernel + 1)
    if rng.random() < 0.8:
        window["strides"] = strides.tolist()
    return window, ((kernel - 1) * dilations + rng.integers(1, 6, rank)).tolist()


@pytest.fixture(scope="module")
def node_tests():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # other operators' cases overflow on purpose
        return [case for case in collect_testcases() if len(case.model.graph.node) == 1]


def test_the_operators_are_those_tested():
    assert sorted(operator.__name__ for operator in OPS) == sorted(NODE_TEST_COUNTS)


@pytest.mark.parametrize("op_type", NODE_TEST_COUNTS)
def test_onnxs_own_node_tests(node_tests, op_type):
    cases = [case for case in node_tests if case.model.graph.node[0].op_type == op_type]
    assert len(cases) >= NODE_TEST_COUNTS[op_type]
    for case in (case for case in cases if case.name != DISPUTED):
        evaluator = ReferenceEvaluator(case.model, new_ops=OPS)
        assert type(evaluator.rt_nodes_[0]) in OPS
        for inputs, expected in case.data_sets:
            results = evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=True)))
            assert_close(results, expected, case.rtol, case.atol, case.name)


@given(seeds, ranks, st.sampled_from([7, 11, 22]))
def test_conv(seed, rank, opset):
    rng = np.random.default_rng(seed)
    (window, spatial), group = draw_window(rng, rank), choose(rng, [1, 2])
    shapes = (2, 2 * group, *spatial), (3 * group, 2, *window["kernel_shape"]), (3 * group,)
    arrays = [random_array(rng, shape, np.float32) for shape in shapes[: choose(rng, [2, 3])]]
    window["kernel_shape"] = choose(rng, [window["kernel_shape"], None])
    node = Node("Conv", *arrays, opset=opset, group=group, **window)
    node.assert_gives(node.run_in_onnxruntime())


@settings(max_examples=200)
@given(seeds, ranks, st.sampled_from([7, 11, 22]))
def test_conv_transpose(seed, rank, opset):
    rng = np.random.default_rng(seed)
    (window, spatial), group = draw_window(rng, rank), choose(rng, [1, 2])
    shapes = (2, 2 * group, *spatial), (2 * group, 3, *window["kernel_shape"]), (3 * group,)
    arrays = [random_array(rng, shape, np.float32) for shape in shapes[: choose(rng, [2, 3])]]
    strides = np.array(window.get("strides", [1] * rank))
    window["output_padding"] = choose(rng, [rng.integers(0, strides).tolist(), None])
    if rng.random() < 0.5:
        whole = (np.array(spatial) - 1) * strides + window["kernel_shape"]
        window["output_shape"] = np.maximum(whole + rng.integers(-3, strides), spatial).tolist()
    node = Node("ConvTranspose", *arrays, opset=opset, group=group, **window)
    node.assert_gives(node.run_in_onnxruntime())


@pytest.mark.parametrize(
    ("weight", "attributes", "expected"),
    [
        ([1, 10], {"strides": [3], "auto_pad": "SAME_UPPER"}, [1, 10, 0, 2, 20, 0]),
        ([1, 10], {"strides": [3], "auto_pad": "SAME_LOWER"}, [1, 10, 0, 2, 20, 0]),
        ([1, 10], {"dilations": [3], "auto_pad": "SAME_UPPER"}, [2, 0]),
        ([1, 10], {"dilations": [3], "auto_pad": "SAME_LOWER"}, [0, 10]),
        ([1, 10], {"output_shape": [2]}, [12, 20]),
        ([1, 10], {"output_shape": [1, 1, 2], "auto_pad": "SAME_UPPER"}, [1, 12]),
        ([1, 10], {"output_shape": [6], "pads": [1, 1]}, [1, 12, 20, 0, 0, 0]),
    ],
)
def test_conv_transpose_sizes_its_output(weight, attributes, expected):
    node = Node("ConvTranspose", signal(1, 2), signal(*weight), **attributes)
    node.assert_gives([signal(*expected)])


@settings(max_examples=200)
@given(seeds, ranks, st.sampled_from([np.float32, np.int8]))
def test_max_pool(seed, rank, dtype):
    rng = np.random.default_rng(seed)
    window, spatial = draw_window(rng, rank)
    window["ceil_mode"] = choose(rng, [0, 1]) if "pads" in window else 0
    x = np.maximum(random_array(rng, (2, 3, *spatial), dtype), -127)
    outputs = choose(rng, [["y"], ["y", "indices"], ["y", "indices"]])
    node = Node("MaxPool", x, outputs=outputs, storage_order=choose(rng, [0, 1]), **window)
    assume(node.run()[0].min() > -128)  # ONNX leaves a window with no data undefined
    node.assert_gives(node.run_in_onnxruntime(), atol=0)


@given(seeds, ranks)
def test_average_pool(seed, rank):
    rng = np.random.default_rng(seed)
    window, spatial = draw_window(rng, rank)
    window["ceil_mode"] = choose(rng, [0, 1]) if "pads" in window else 0
    x = random_array(rng, (2, 3, *spatial), np.float32)
    window["count_include_pad"] = choose(rng, [0, 1])
    node = Node("AveragePool", x, **window)
    node.assert_gives(node.run_in_onnxruntime())


def test_an_average_leaves_the_overhang_out():
    options = {"kernel_shape": [3], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    Node("AveragePool", signal(*[6] * 6), **options).assert_gives([signal(6, 6, 6)])


def test_the_disputed_node_test_counts_the_overhang_and_onnxruntime_does_not(node_tests):
    (case,) = (case for case in node_tests if case.name == DISPUTED)
    ((x,), (expected,)), (node,) = case.data_sets[0], case.model.graph.node
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    node = Node("AveragePool", x, **attributes)
    (theirs,) = node.run_in_onnxruntime()
    node.assert_gives([theirs])
    # The last window of each axis has four of its five taps on the data.
    np.testing.assert_allclose(theirs[..., 0, 0, -1] * 4 / 5, expected[..., 0, 0, -1], atol=1e-6)


@pytest.mark.parametrize(
    ("op_type", "attributes", "expected"),
    [
        ("MaxPool", {"opset": 1}, [3, 4, 4, 5]),
        ("MaxPool", {"outputs": ["y", ""]}, [3, 4, 4, 5]),
        ("MaxPool", {"strides": [2], "auto_pad": "VALID", "ceil_mode": 1}, [3, 4]),
        ("MaxPool", {"strides": [2], "auto_pad": "SAME_LOWER", "ceil_mode": 1}, [3, 4, 5]),
        ("MaxPool", {"dilations": [3], "auto_pad": "SAME_UPPER"}, [4, 3, 5, 4, 1]),
        ("MaxPool", {"dilations": [3], "auto_pad": "SAME_LOWER"}, [1, 4, 3, 5, 4]),
        ("AveragePool", {"opset": 1, "pads": [1, 0]}, [3, 2, 2.5, 2.5, 3]),
        ("AveragePool", {"strides": [3], "auto_pad": "SAME_LOWER"}, [2, 3]),
        ("AveragePool", {"strides": [2], "ceil_mode": 1}, [2, 2.5, 5]),
        ("AveragePool", {"strides": [2], "ceil_mode": 1, "count_include_pad": 1}, [2, 2.5, 5]),
        ("AveragePool", {"strides": [5], "auto_pad": "SAME_UPPER"}, [2]),
    ],
)
def test_pooling_follows_the_specifications_sizes(op_type, attributes, expected):
    node = Node(op_type, signal(3, 1, 4, 1, 5), kernel_shape=[2], **attributes)
    node.assert_gives([signal(*expected)])


@pytest.mark.parametrize("storage_order", [0, 1])
def test_a_window_with_no_data_has_no_index(storage_order):
    options = {"kernel_shape": [1], "pads": [1, 0], "storage_order": storage_order}
    values, indices = Node("MaxPool", np.ones((2, 1, 1)), outputs=["y", "i"], **options).run()
    assert values.ravel().tolist() == [-np.inf, 1, -np.inf, 1]
    assert indices.ravel().tolist() == [-1, 0, -1, 1]


@given(seeds, ranks)
def test_max_unpool_puts_back_what_max_pool_found(seed, rank):
    rng = np.random.default_rng(seed)
    window = {"kernel_shape": [3] * rank, "strides": choose(rng, [None, [2] * rank])}
    window["pads"] = (2 * rng.integers(0, 2, 2 * rank)).tolist()
    x = rng.random((2, 3, *rng.integers(3, 7, rank))) + 1
    values, indices = Node("MaxPool", x, outputs=["y", "i"], **window).run()
    is_ambiguous = window["strides"] and not all(size % 2 for size in x.shape[2:])
    node = Node("MaxUnpool", values, indices, x.shape if is_ambiguous else None, **window)
    node.assert_gives([np.where(np.isin(x, values), x, 0)], atol=0)


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 5), (0, 3, 4, 4), (2, 3, 2, 3, 4, 5)])
@pytest.mark.parametrize(("kind", "reduce"), [("Max", np.max), ("Average", np.mean)])
def test_global_pooling_takes_any_rank(rng, kind, reduce, shape):
    x = rng.standard_normal(shape)
    expected = reduce(x, axis=tuple(range(2, x.ndim)), keepdims=True)
    Node(f"Global{kind}Pool", x).assert_gives([expected], atol=1e-14)


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("rank", "mode", "opset"),
    [(rank, mode, 22) for rank in (1, 2, 3) for mode in ("nearest", "linear", "cubic", None)]
    + [(2, mode, 16) for mode in ("nearest", "bilinear", "bicubic")],
)
def test_grid_sample(rng, rank, mode, opset, padding_mode, align_corners):
    x = rng.standard_normal((2, 2, *(5, 4, 3)[:rank]))
    reach = 1 if padding_mode == "border" and mode in ("cubic", "bicubic") else 1.6
    grid = rng.uniform(-reach, reach, (2, *(5, 1, 1)[:rank], rank))
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    node = Node("GridSample", x, grid, opset=opset, **options)
    node.assert_gives(node.run(new_ops=None))


@pytest.mark.parametrize("align_corners", [0, 1])
def test_cubic_sampling_beyond_the_border_clamps_each_tap(rng, align_corners):
    """ONNX's evaluator clamps the point instead, so it is no oracle here."""
    x, grid = (random_array(rng, shape, np.float32) for shape in [(1, 2, 4, 5), (1, 8, 8, 2)])
    options = {"mode": "cubic", "padding_mode": "border", "align_corners": align_corners}
    node = Node("GridSample", x, grid, **options)
    node.assert_gives(node.run_in_onnxruntime())


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_grid_sample_truncates_and_saturates_integers(dtype):
    top, grid = np.iinfo(dtype).max, np.float32([[[0.5], [-1]]])
    node = Node("GridSample", signal(0, 1, dtype=dtype), grid, align_corners=1)
    node.assert_gives([signal(0, 0, dtype=dtype)])
    x = signal(0, top, top, 0, dtype=dtype)
    (overshoot,) = Node("GridSample", x, np.zeros((1, 1, 1)), mode="cubic").run()
    assert overshoot.item() == pytest.approx(top, rel=1e-15)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("level", [np.uint8(7), np.int8(-7), np.int32(2**31 - 3)])
def test_grid_sample_keeps_a_flat_image_of_integers(rng, level, rank, mode):
    x, grid = np.full((1, 1, *[5] * rank), level), rng.uniform(-1, 1, (1, *[9] * rank, rank))
    node = Node("GridSample", x, grid, mode=mode, padding_mode="border")
    node.assert_gives([np.full((1, 1, *[9] * rank), level)])


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("size", [(2, 1, 3, 5), (2, 3, 2, 4, 3)])
def test_affine_grid(rng, size, align_corners):
    theta = random_array(rng, (2, len(size) - 2, len(size) - 1), np.float32)
    node = Node("AffineGrid", theta, size, align_corners=align_corners)
    node.assert_gives(node.run_in_onnxruntime())


@settings(max_examples=200)
@given(seeds, st.sampled_from([np.float16, BFLOAT16, np.float32, np.float64, np.int32, np.int64]))
def test_gemm(seed, dtype):
    rng = np.random.default_rng(seed)
    # Small whole numbers and powers of two: the only rounding is that of the result.
    a, b = rng.integers(-40, 40, (3, 9)), rng.integers(-40, 40, (9, 4))
    c = rng.integers(-99, 99, choose(rng, [(), (1,), (4,), (3, 1), (3, 4)]))
    alpha, beta = choose(rng, [1.0, 1.0, -0.25]), choose(rng, [1.0, 1.0, 0.0, 0.5])
    flags = {"transA": choose(rng, [0, 1]), "transB": choose(rng, [0, 1])}
    arrays = [a.T if flags["transA"] else a, b.T if flags["transB"] else b, c]
    arrays = [array.astype(dtype) for array in arrays[: choose(rng, [2, 3, 3])]]
    flags |= choose(rng, [{"opset": 13}, {"opset": 6, "broadcast": 1}])
    expected = alpha * (a @ b) + (beta * c if len(arrays) == 3 else 0)
    node = Node("Gemm", *arrays, alpha=alpha, beta=beta, **flags)
    node.assert_gives([expected.astype(dtype)], atol=0)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_gemm_is_exact_for_integers_with_whole_factors(dtype):
    a, b, c = (np.array([[value]], dtype) for value in (2**55 + 1, 3, 5))
    node = Node("Gemm", a, b, c, alpha=2.0, beta=-1.0)
    node.assert_gives([np.array([[6 * 2**55 + 1]], dtype)])


@pytest.mark.parametrize("alpha", [1.0, 2.0])
def test_gemm_does_not_read_c_when_beta_is_zero(alpha):
    node = Node("Gemm", [[3.0]], [[1.0]], [np.nan], alpha=alpha, beta=0.0)
    node.assert_gives([np.array([[3 * alpha]])])


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16, np.int32, np.uint32, np.uint64])
def test_matmul_keeps_the_dtype(dtype):
    a = np.arange(1, 4).astype(dtype)
    Node("MatMul", a, a).assert_gives([np.array(14, dtype)], atol=0)


def draw_quantised(rng):
    """Operands with as many rows as columns and k, so that a level on the wrong axis would fit."""
    batches = choose(rng, [((), ()), ((2,), ()), ((2, 1), (3,)), ((1,), (1,))])
    for batch, along in zip(batches, [(4, 1), (1, 4)]):
        dtype, shape = choose(rng, BYTES), choose(rng, [(), (1,), (4,), along, (*batch, *along)])
        x, zero_point = random_array(rng, (*batch, 4, 4), dtype), random_array(rng, shape, dtype)
        scale = np.float32(2) ** np.float32(rng.integers(-6, -2, shape))
        spread = along if shape == (4,) else shape
        centred = x.astype(np.int32) - zero_point.reshape(spread)
        yield x, scale, zero_point, centred, scale.reshape(spread)


@given(seeds, st.booleans(), st.booleans())
def test_matmul_integer(seed, with_a, with_b):
    rng = np.random.default_rng(seed)
    (a, _, a_zero_point, a_centred, _), (b, _, b_zero_point, b_centred, _) = draw_quantised(rng)
    node = Node("MatMulInteger", a, b, a_zero_point if with_a else None, *[b_zero_point] * with_b)
    node.assert_gives([np.int32(a_centred if with_a else a) @ (b_centred if with_b else b)])


@given(seeds, st.sampled_from([np.float32, np.float16, BFLOAT16]), st.sampled_from(BYTES))
def test_qlinear_matmul(seed, scale_dtype, dtype):
    rng = np.random.default_rng(seed)
    inputs, reals = [], []
    for x, scale, zero_point, centred, spread_scale in draw_quantised(rng):
        inputs += [x, scale.astype(scale_dtype), zero_point]
        reals.append(centred * spread_scale)
    node = Node("QLinearMatMul", *inputs, np.array(0.5, scale_dtype), dtype(31))
    limits = np.iinfo(dtype)
    expected = np.clip(np.rint(np.matmul(*reals) / 0.5) + 31, limits.min, limits.max)
    node.assert_gives([expected.astype(dtype)])


@pytest.mark.parametrize(
    ("op_type", "shapes", "attributes", "message"),
    [
        ("Conv", [(1,) * 6] * 2, {}, "leave Conv out of new_ops"),
        ("Conv", [(1, 1, 4), (1, 1, 2)], {"kernel_shape": [3]}, "kernel_shape is"),
        ("Conv", [(1, 1, 4), (1, 1, 2)], {"auto_pad": "SAME"}, "auto_pad must be one of"),
        ("Conv", [(1, 1, 4, 4), (1, 1, 2, 2)], {"pads": [1, 1]}, "needs 4 values"),
        ("ConvTranspose", [(1, 1, 4, 4)] * 2, {"output_shape": [7]}, "2 spatial sizes"),
        ("ConvTranspose", [(1, 1, 4, 4)] * 2, {"output_shape": [7, -1]}, "2 spatial sizes"),
        ("MaxPool", [(4, 4)], {"kernel_shape": [2, 2]}, r"shape \(4, 4\)"),
        ("MaxPool", [(1, 1, 4, 4)], {"kernel_shape": [2]}, "kernel_shape is"),
        ("Conv", [(1, 1, 4, 4)] * 2, {"strides": [2]}, "strides is"),
        ("ConvTranspose", [(1, 1, 4, 4)] * 2, {"output_padding": [1]}, "output_padding is"),
        ("MaxUnpool", [(1, 1, 2), (1, 1, 2), (1,)], {"kernel_shape": [2]}, "output_shape is"),
        ("MatMulInteger", [(1, 3), (3, 2), (4,)], {}, "a_zero_point has shape"),
        ("MatMulInteger", [(2, 3), (3, 1), (), (4,)], {}, "b_zero_point has shape"),
        ("AffineGrid", [(1, 2, 3), (2,)], {}, "size is"),
        ("AffineGrid", [(2, 2, 3), (4,)], {}, "size is"),
        ("GridSample", [(2, 1, 4, 4), (1, 3, 3, 2)], {}, "they must be"),
        ("GridSample", [(1, 1, 4, 4), (1, 3, 3, 2)], {"padding_mode": "circular"}, "must be one"),
        ("MaxUnpool", [(1, 2, 3), (1, 3, 2)], {"kernel_shape": [2]}, "the indices have shape"),
        ("GridSample", [(1, 1, 2, 4, 4), (1, 3, 3, 2)], {}, "one coordinate per spatial axis"),
        ("GridSample", [(1, 1, 4, 4), (1, 3, 3, 2)], {"mode": "area"}, "mode must be one of"),
    ],
)
def test_a_malformed_node_is_refused(op_type, shapes, attributes, message):
    with pytest.raises(ValueError, match=message):
        dtype = np.int8 if op_type == "MatMulInteger" else float
        Node(op_type, *(np.ones(shape, dtype) for shape in shapes), **attributes).run()
