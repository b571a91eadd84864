"""The FFT route's arithmetic between its transforms, and after them.

Each frequency has a small complex matrix product of its own, and a vector holds neighbouring
frequencies. The spectra of a group's weights are packed as [panel][vector][term][output][re, im],
so that a tile reads them in order. The outputs that do not fill a panel have one each.
"""

from fastconv._core.dtypes cimport real
from fastconv._shared.tensor cimport D, H, W
from fastconv._simd.vec cimport (
    SIMD_REGISTERS,
    Mask,
    Vec,
    absolute,
    all_true,
    fma,
    lanes,
    less,
    load,
    splat,
    store,
    zeros,
)

from .fft_butterflies cimport negated
from .fft_plan cimport block_pitch, panel_outputs

cdef enum:
    PANEL = SIMD_REGISTERS // 8  # `panel_outputs`, as a constant
    TILE_BLOCKS = 2
    NEAR_BYTES = 16 << 10  # of the inputs' spectra, which stay in L1 while all panels meet them


cdef void pack_spectrum(
    char* weights, const char* spectrum, const FftPlan* plan, Py_ssize_t output,
    Py_ssize_t group_outputs, Py_ssize_t term,
) noexcept nogil:
    """Place one spectrum among a group's, divided by the factor that the transforms bring in."""
    cdef Py_ssize_t panel = panel_outputs(plan.word)
    if output >= group_outputs - group_outputs % panel:
        panel = 1
    cdef Py_ssize_t first = (output - output % panel) * plan.terms * plan.words
    first += (term * panel + output % panel) * 2 * plan.word.lanes
    if plan.word.size == sizeof(float):
        spread(<float*>weights + first, <const float*>spectrum, plan.words // 2, plan.terms * panel)
    else:
        spread(
            <double*>weights + first, <const double*>spectrum, plan.words // 2, plan.terms * panel
        )


cdef inline void spread(
    real* target, const real* spectrum, Py_ssize_t half, Py_ssize_t spacing
) noexcept nogil:
    cdef Vec[real] scale = splat(<real>1 / half)
    cdef Py_ssize_t width = lanes(target), at
    for at from 0 <= at < half by width:
        store(target + 2 * at * spacing, load(spectrum + at) * scale)
        store(target + 2 * at * spacing + width, load(spectrum + half + at) * scale)


cdef void multiply_spectra(const Products* products, const FftPlan* plan) noexcept nogil:
    """Add to the sums, unless these are the first terms. One term's spectrum may be its sum's."""
    if plan.word.size == sizeof(float):
        multiply_panels(products, plan, <const float*>NULL)
    else:
        multiply_panels(products, plan, <const double*>NULL)


cdef void multiply_panels(
    const Products* products, const FftPlan* plan, const real* like
) noexcept nogil:
    cdef Py_ssize_t width = lanes(like), half = plan.words // 2, output, block, first
    cdef Py_ssize_t end = products.outputs.first + products.outputs.count
    cdef Py_ssize_t vectors = NEAR_BYTES // (2 * width * sizeof(real))
    cdef Py_ssize_t step = max(vectors // (products.blocks * products.terms.count), 1) * width
    cdef Range part
    cdef bint wide
    for first from 0 <= first < half by step:
        part, output = Range(first, min(step, half - first)), products.outputs.first
        while output < end:
            wide = output + PANEL <= products.group_outputs
            for block from 0 <= block < products.blocks by TILE_BLOCKS:
                if block + TILE_BLOCKS <= products.blocks and wide:
                    multiply_tiles(products, plan, part, output, PANEL, block, TILE_BLOCKS, like)
                elif block + TILE_BLOCKS <= products.blocks:
                    multiply_tiles(products, plan, part, output, 1, block, TILE_BLOCKS, like)
                elif wide:
                    multiply_tiles(products, plan, part, output, PANEL, block, 1, like)
                else:
                    multiply_tiles(products, plan, part, output, 1, block, 1, like)
            output += PANEL if wide else 1


cdef inline void multiply_tiles(
    const Products* products, const FftPlan* plan, Range frequencies, Py_ssize_t output,
    int outputs, Py_ssize_t block, int blocks, const real* like,
) noexcept nogil:
    """The weights are conjugated, since the kernel is not flipped."""
    cdef Vec[real] re[TILE_BLOCKS][PANEL]
    cdef Vec[real] im[TILE_BLOCKS][PANEL]
    cdef Vec[real] x_re, x_im, w_re, w_im
    cdef Py_ssize_t width = lanes(like), half = plan.words // 2, pitch = plan.pitch, at, term
    cdef Py_ssize_t sums_pitch = products.sums_pitch, inputs_pitch = products.inputs_pitch
    cdef Range terms = products.terms
    cdef real* sums = <real*>products.sums + block * sums_pitch
    cdef const real* inputs = <const real*>products.inputs + block * inputs_pitch
    cdef const real* panel = <const real*>products.weights + output * plan.terms * plan.words
    cdef const real* w
    cdef int b, o
    sums += (output - products.outputs.first) * pitch
    for at from frequencies.first <= at < frequencies.first + frequencies.count by width:
        for b in range(blocks):
            for o in range(outputs):
                re[b][o] = im[b][o] = zeros(like)
                if terms.first:
                    re[b][o] = load(sums + b * sums_pitch + o * pitch + at)
                    im[b][o] = load(sums + b * sums_pitch + o * pitch + at + half)
        w = panel + 2 * outputs * (at * plan.terms + terms.first * width)
        for term in range(terms.count):
            for o in range(outputs):
                w_re, w_im = load(w + 2 * o * width), load(w + (2 * o + 1) * width)
                for b in range(blocks):
                    x_re = load(inputs + b * inputs_pitch + term * pitch + at)
                    x_im = load(inputs + b * inputs_pitch + term * pitch + at + half)
                    re[b][o] = fma(x_im, w_im, fma(x_re, w_re, re[b][o]))
                    im[b][o] = fma(negated(x_re, like), w_im, fma(x_im, w_re, im[b][o]))
            w += 2 * outputs * width
        for b in range(blocks):
            for o in range(outputs):
                store(sums + b * sums_pitch + o * pitch + at, re[b][o])
                store(sums + b * sums_pitch + o * pitch + at + half, im[b][o])


cdef bint finish_block(
    char* block, const char* bias, const FftPlan* plan, const Range* outputs
) noexcept nogil:
    """Add a bias, which may be NULL, to the sums of these outputs. Return whether they are sound.

    A non-finite input or weight spoils them. So does a product that overflows, and even if such
    products cancel, their rounding errors are beyond the limit.
    """
    if plan.word.size == sizeof(float):
        return add_bias(<float*>block, <const float*>bias, plan, outputs, <float>1e28)
    return add_bias(<double*>block, <const double*>bias, plan, outputs, <double>1e288)


cdef inline bint add_bias(
    real* block, const real* bias, const FftPlan* plan, const Range* outputs, real limit
) noexcept nogil:
    cdef Vec[real] offset = splat(bias[0]) if bias else zeros(block), top = splat(limit), sums
    cdef Mask[real] sound = less(zeros(block), top)
    cdef Py_ssize_t length = (outputs[W].count - 1) * plan.grid[W].output_step + 1, d, h, at
    cdef Py_ssize_t width = lanes(block)
    cdef real* row
    for d in range(outputs[D].count):
        for h in range(outputs[H].count):
            row = block + d * plan.grid[D].output_step * block_pitch(plan, D)
            row += h * plan.grid[H].output_step * block_pitch(plan, H)
            for at from 0 <= at < length by width:
                sums = load(row + at)
                sound = sound & less(absolute(sums), top)
                if bias:
                    store(row + at, sums + offset)
    return all_true(sound)
