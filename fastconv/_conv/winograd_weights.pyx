"""Evaluating a convolution's weights at Winograd's points, as panels for the GEMM."""

cimport cython

from fastconv._shared.sizes cimport Range, ceil_div, take_block
from fastconv._shared.tasks cimport run_tasks
from fastconv._shared.tensor cimport AXES, C, D, W
from fastconv._shared.word cimport skip

from .convolution cimport phase_count
from .magnitude cimport are_moderate
from .phases cimport taps_of
from .weights cimport WeightLayout, pack_panels, panel_pitch, place_phases
from .winograd_plan cimport Pieces, first_tap, pieces_of
from .winograd_transforms cimport SPARE_BYTES, WEIGHTS, Transform, transform_tile


cdef TransformedWeights transformed_weights(
    const Convolution* conv, const WinogradPlan* plan, Team team, dict kept
):
    """Transform all weights, unless `kept` has them in this form."""
    cdef TransformedWeights weights
    cdef const Pieces* pieces
    cdef int axis
    if kept is not None:
        key = "winograd", <int>conv.word.code, conv.groups
        for axis in range(D, AXES):
            pieces = plan.pieces[axis]
            key += (
                pieces.filtering.points, pieces.filtering.taps, pieces.classes,
                conv.axes[axis].period, conv.weight.strides[axis],
            )
        weights = kept.get(key)
        if weights is not None:
            return weights

    cdef Py_ssize_t panels = conv.groups * ceil_div(conv.outputs, plan.nr)
    weights = TransformedWeights.__new__(TransformedWeights)
    weights.conv, weights.plan, weights.moderate = conv, plan, True
    weights.memory, weights.scratch = Scratch.__new__(Scratch), Scratch.__new__(Scratch)
    weights.memory.reserve(panels * plan.panel_words * conv.word.size)
    weights.memory.allocate(1)
    weights.packed = weights.scratch.reserve(panel_pitch(conv, layout_of(plan)) * conv.word.size)
    weights.spare = weights.scratch.reserve(SPARE_BYTES)
    weights.scratch.allocate(team.size)
    run_tasks(team, transform_panel, <void*>weights, panels)
    weights.memory.check_fences()
    weights.scratch.check_fences()
    weights.scratch = None
    return weights if kept is None else kept.setdefault(key, weights)


cdef inline WeightLayout layout_of(const WinogradPlan* plan) noexcept nogil:
    return WeightLayout(plan.nr, 1, 1, plan.nr, True)


cdef void transform_panel(void* weights, Py_ssize_t number, int thread) noexcept nogil:
    (<TransformedWeights>weights).transform_panel(number, thread)


@cython.final
cdef class TransformedWeights:
    cdef void transform_panel(self, Py_ssize_t number, int thread) noexcept nogil:
        """Pack a panel as a direct route would, which sorts the taps by phase, and transform it."""
        cdef const Convolution* conv = self.conv
        cdef WeightLayout layout = layout_of(self.plan)
        cdef char* packed = self.scratch.piece(thread, self.packed)
        cdef char* target = skip(self.memory.start, number * self.plan.panel_words, conv.word)
        cdef Range channels = take_block(&number, Range(0, conv.outputs), layout.channels)
        cdef Range phases[AXES]
        cdef Py_ssize_t unused[AXES]
        cdef Py_ssize_t phase, digits
        cdef Transform transform
        cdef int axis
        pack_panels(packed, conv, layout, Range(number, 1), channels)
        if not are_moderate(packed, conv.word, panel_pitch(conv, layout)):
            self.moderate = False
        transform.stage, transform.word, transform.epilogue.bias = WEIGHTS, conv.word, <char*>NULL
        transform.channels = conv.inputs * layout.width
        transform.spare = self.scratch.piece(thread, self.spare)
        for phase in range(phase_count(conv)):
            digits = phase
            for axis in range(W, C, -1):
                phases[axis] = take_block(&digits, Range(0, conv.axes[axis].count), 1)
            target = transform_phase(
                &transform, conv, self.plan, phases,
                skip(packed, place_phases(conv, layout, phases, unused), conv.word), target,
            )


cdef char* transform_phase(
    Transform* transform, const Convolution* conv, const WinogradPlan* plan, const Range* phases,
    const char* source, char* target,
) noexcept nogil:
    """Transform each piece of one phase, and return where the next phase starts."""
    cdef const Pieces* pieces[AXES]
    cdef Py_ssize_t taps[AXES]
    cdef Py_ssize_t tap_pitches[AXES]
    cdef Py_ssize_t count = 1, pitch = transform.channels, piece, digits, start, tap
    cdef int axis
    for axis in range(W, C, -1):
        pieces[axis] = pieces_of(conv, plan, axis, phases[axis].first)
        taps[axis], tap_pitches[axis] = taps_of(&conv.axes[axis], phases[axis].first).count, pitch
        transform.axes[axis] = pieces[axis].filtering
        transform.source.pitches[axis] = pitch * pieces[axis].classes
        pitch *= taps[axis]
        count *= pieces[axis].count
    pitch = count * transform.channels
    for axis in range(W, C, -1):
        transform.target.counts[axis] = transform.axes[axis].points
        transform.target.pitches[axis] = pitch
        pitch *= transform.axes[axis].points
    for piece in range(count):
        digits, start = piece, 0
        for axis in range(W, C, -1):
            tap = take_block(&digits, Range(0, pieces[axis].count), 1).first
            tap = first_tap(pieces[axis], tap)
            start += tap * tap_pitches[axis]
            transform.source.counts[axis] = min(
                ceil_div(max(taps[axis] - tap, 0), pieces[axis].classes), transform.axes[axis].taps
            )
        transform.source.data = skip(source, start, conv.word)
        transform.target.data = skip(target, piece * transform.channels, conv.word)
        transform_tile(transform)
    return skip(target, pitch, conv.word)
