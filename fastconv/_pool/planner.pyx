"""Choosing a pooling's words and routes, once `arrange.pyx` has put its axes in memory order."""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from fastconv._core cimport dtypes
from fastconv._shared.tensor cimport AXES, Format, Tensor

from .arrange cimport put_widest_halo_first
from .axis cimport CHANNELS, COLUMNS, DEPTH, LISTED, is_kept, most_taps
from .blocking cimport cut_blocks
from .loops cimport MOST_LISTED_TAPS, vector_bytes
from .plan cimport (
    EXTREME_FLOAT64, EXTREME_INT8, INDICES, KEYS, MAX_FLOAT32, MAX_UINT8, MIN_FLOAT32, MIN_UINT8,
    ORDERED, OUT, PLAIN, SUM_FLOAT32, SUM_FLOAT64, SUM_INT16, SUM_INT32, SUM_INT64, SUM_INT128,
    TO_WORDS, WIDENED, X, Encoding, Reduction, flip_of, has_words, needs_finish, window_taps
)
from .route cimport PoolRoute, is_narrow_row
from .slabs cimport cut_slabs

from .chunked import CHUNKED
from .fold import FOLD
from .prefix import PREFIX
from .scan import SCAN
from .slide import SLIDE
from .spread import SPREAD
from .track import TRACK
from .widen import WIDEN

# Of two routes that cost the same, the earlier is taken.
ROUTES = (TRACK, WIDEN, FOLD, SCAN, SLIDE, SPREAD, PREFIX, CHUNKED)

cdef enum:
    LONGEST_SUM = 256  # float32 additions in a row
    MANY_TAPS = 1 << 18  # in all. A window of more gets shorter sums, since their errors add up


cdef int make_plan(PoolPlan* plan, const PoolPlan* model=NULL) except -1:
    """The step of a round is given a `model`, whose words it takes."""
    cdef int along
    put_widest_halo_first(plan)
    plan.first = plan.last = 0
    for along in range(DEPTH, CHANNELS):
        if not is_kept(&plan.axes[along]) or (along == COLUMNS and not plan.first):
            plan.first, plan.last = plan.first or along, along
    choose_stages(plan)
    if model:
        use_words(plan, model.encoding, model.reduction, model.lane_bytes)
        plan.word_bytes, plan.flip = model.word_bytes, model.flip
    elif not plan.averages:
        choose_max_words(plan)
    elif is_float(plan.arrays[X].format):
        choose_float_sums(plan, plan.arrays[X].format.size <= 4 and suits_float32(plan))
    else:
        choose_integer_sums(plan)
    plan.longest_sum = LONGEST_SUM
    if summed_cells(model if model else plan) >= MANY_TAPS and plan.element.size == 4:
        plan.longest_sum = MOST_LISTED_TAPS
    choose_routes(plan)
    if not model and sums_too_long(plan):
        choose_float_sums(plan, False)
        choose_routes(plan)

    cdef PoolRoute first_route = <PoolRoute>plan.routes[plan.first]
    if first_route is TRACK:
        use_max_words(plan, PLAIN, plan.arrays[X].format.size)
    join_axes(plan)
    for along in range(DEPTH, CHANNELS):
        if plan.routes[along]:
            (<PoolRoute>plan.routes[along]).runs += 1
    plan.last_pass_writes = (plan.encoding == PLAIN or plan.step == TO_WORDS) and (
        not needs_finish(plan) or (<PoolRoute>plan.routes[plan.last]).can_finish(plan)
    )
    if plan.encoding == PLAIN and has_plain_rows(&plan.arrays[X]):
        plan.stages_x = False  # the loops load plain words as bytes, so they need no alignment
    plan.reads_x = not plan.stages_x and (has_words(plan) or first_route.converts)
    if first_route is CHUNKED:
        cut_slabs(plan)
    else:
        cut_blocks(plan)
    return 0


# Which arrays the loops can use where they lie.

cdef bint has_plain_rows(const Tensor* array) noexcept:
    """Whether its runs are dense, in the CPU's byte order, and whole elements apart."""
    cdef Py_ssize_t size = array.format.size, pixel = array.shape[CHANNELS] * size
    cdef int along
    for along in range(AXES):
        if array.strides[along] & (size - 1):
            return False
    return not array.format.swapped and array.strides[CHANNELS] == size and (
        array.strides[COLUMNS] == pixel or pixel >= vector_bytes
    )


cdef void choose_stages(PoolPlan* plan) noexcept:
    cdef const Tensor* out = &plan.arrays[OUT]
    cdef const Tensor* indices = &plan.arrays[INDICES]
    cdef int along
    plan.stages_x = not (plan.arrays[X].format.native and has_plain_rows(&plan.arrays[X]))
    plan.stages_out = not (out.format.native and has_plain_rows(out))
    for along in range(AXES if plan.has_indices else 0):
        if indices.strides[along] * out.format.size != out.strides[along] * indices.format.size:
            plan.stages_out = True
    plan.stages_out |= plan.has_indices and not indices.format.native


# The words.

cdef inline bint is_float(Format format) noexcept:
    return format.code <= dtypes.DOUBLE


cdef void use_words(
    PoolPlan* plan, Encoding encoding, Reduction reduction, Py_ssize_t lane_bytes
) noexcept:
    plan.encoding, plan.reduction = encoding, reduction
    plan.word_bytes = plan.lane_bytes = lane_bytes


cdef void use_max_words(PoolPlan* plan, Encoding encoding, Py_ssize_t size) noexcept:
    cdef Format format = plan.arrays[X].format
    cdef int doublings = (size > 1) + (size > 2) + (size > 4) + (size > 8)
    cdef int reduction = EXTREME_INT8 + doublings
    cdef uint64_t word_bits
    plan.flip = 0
    if encoding == PLAIN:  # any other encoding has flipped the bits already
        word_bits = ~<uint64_t>0 >> (64 - 8 * size)
        plan.flip = (flip_of(plan) & word_bits) * (~<uint64_t>0 // word_bits)
        if format.code in (dtypes.UINT8, dtypes.BOOL):
            reduction = MIN_UINT8 if plan.minimises else MAX_UINT8
        elif format.code == dtypes.FLOAT:
            reduction = MIN_FLOAT32 if plan.minimises else MAX_FLOAT32
        elif format.code == dtypes.DOUBLE:
            reduction = EXTREME_FLOAT64
    use_words(plan, encoding, <Reduction>reduction, size)


cdef void choose_max_words(PoolPlan* plan) noexcept:
    cdef Format format = plan.arrays[X].format
    if plan.has_indices:
        use_max_words(plan, KEYS, 8 if format.size <= 4 and plan.index_limit < 1 << 30 else 16)
    elif plan.ignore_nan or (is_float(format) and format.size == 2):
        use_max_words(plan, ORDERED, format.size)
    else:
        use_max_words(plan, PLAIN, format.size)


cdef double summed_cells(const PoolPlan* plan) noexcept:
    return window_taps(plan) * plan.cells_per_word


cdef double largest_divisor(const PoolPlan* plan) noexcept:
    cdef double count = plan.cells_per_word
    cdef int along
    for along in range(DEPTH, CHANNELS):
        count *= INFINITY if plan.axes[along].spacing == LISTED else plan.axes[along].kernel
    return abs(plan.divisor) or count


cdef bint suits_float32(const PoolPlan* plan) noexcept:
    """NaNs are counted in the type of the sum, and that count must be exact."""
    cdef double most = 2.0**24 if plan.ignore_nan else 2.0**40
    return max(largest_divisor(plan), summed_cells(plan)) <= most


cdef void choose_float_sums(PoolPlan* plan, bint single) noexcept:
    cdef Py_ssize_t size = 4 if single else 8
    cdef bint plain = plan.arrays[X].format.size == size and not plan.ignore_nan
    use_words(plan, PLAIN if plain else WIDENED, SUM_FLOAT32 if single else SUM_FLOAT64, size)
    plan.word_bytes *= 2 if plan.ignore_nan else 1


cdef bint sums_too_long(const PoolPlan* plan) noexcept:
    cdef double leeway = 1 if plan.element.size == 4 else 16  # a 16-bit result hides more error
    cdef int along
    if plan.reduction != SUM_FLOAT32 or not is_float(plan.element):
        return False
    for along in range(DEPTH, CHANNELS):
        if plan.routes[along]:
            if most_taps(&plan.axes[along]) > leeway * (<PoolRoute>plan.routes[along]).longest_sum:
                return True
    return False


cdef void choose_integer_sums(PoolPlan* plan) noexcept:
    """Take the narrowest type that sums exactly, and in which no quotient passes for a tie."""
    cdef int size = plan.arrays[X].format.size
    cdef double total = summed_cells(plan) * 2.0 ** (8 * size)
    cdef double largest = max(total, largest_divisor(plan))
    if size == 4 and largest > 2.0**52 and total <= 2.0**63:
        use_words(plan, WIDENED, SUM_INT64, 8)
    elif size == 8 or largest > 2.0**52:
        use_words(plan, WIDENED, SUM_INT128, 16)
    elif size == 4 or total > 2.0**31:
        use_words(plan, WIDENED, SUM_FLOAT64, 8)
    elif largest > 2.0**23:
        use_words(plan, WIDENED, SUM_INT32, 4)
    elif size == 2 or total > 2.0**15:
        use_words(plan, WIDENED, SUM_FLOAT32, 4)
    else:
        use_words(plan, WIDENED, SUM_INT16, 2)


# The routes.

cdef int choose_routes(PoolPlan* plan) except -1:
    """Go outwards, since what the first pass can do depends on the passes after it."""
    cdef PoolRoute route
    cdef double cost, least
    cdef int along
    plan.pads_rows = False
    for along in range(AXES):
        plan.routes[along] = NULL
    for along in range(plan.last, plan.first - 1, -1):
        if is_kept(&plan.axes[along]) and along != plan.first:
            continue
        least = INFINITY
        for route in <tuple>ROUTES:
            if route.applies(plan, along):
                cost = -1 if route.forced else route.cost(plan, along)
                if cost < least:
                    least, plan.routes[along] = cost, <void*>route
        if is_narrow_row(plan, along):
            plan.pads_rows = (<PoolRoute>plan.routes[along]).pads_rows
    return 0


cdef int join_axes(PoolPlan* plan) except -1:
    """Let the first pass reduce the following axes too, as far as that gains."""
    cdef int previous = plan.first, along
    cdef PoolRoute route = <PoolRoute>plan.routes[previous], own
    cdef double taps = most_taps(&plan.axes[previous])
    if not route.can_join(plan, previous, 1):
        return 0
    for along in range(plan.first + 1, plan.last + 1):
        if not plan.routes[along]:
            continue
        own = <PoolRoute>plan.routes[along]
        if (own.forced and route not in (own, TRACK)) or not route.can_join(plan, along, taps):
            break
        plan.routes[previous], plan.routes[along], previous = NULL, <void*>route, along
        plan.pads_rows &= along != COLUMNS
        taps *= most_taps(&plan.axes[along])
    return 0
