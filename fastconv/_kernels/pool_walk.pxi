# Taking in the plan that `_pool/plan.py` made.

cpdef enum Reduction:
    MAX_INT8
    MAX_INT16
    MAX_INT32
    MAX_INT64
    MAX_INT128
    MAX_UINT8
    MAX_UINT16
    MAX_UINT32
    MAX_UINT64
    MAX_FLOAT32
    MAX_FLOAT64
    SUM_INT16
    SUM_INT128
    SUM_FLOAT32
    SUM_FLOAT64

cdef enum:
    SLACK = 4 * SIMD_BYTES + CACHE_LINE  # loops over scratch read and write past their last cell


cdef class Walk:
    """A plan in the form that the kernel reads, made once and used for many calls."""

    cdef Plan plan
    cdef object source  # keeps listed windows alive

    def __cinit__(self, source):
        cdef Plan* plan = &self.plan
        cdef int along
        self.source, cells = source, source.cells
        plan.cells = {
            "plain": PLAIN, "ordered": ORDERED, "keys": KEYS, "sums": SUMS, "exact": EXACT_SUMS
        }[cells.kind]
        plan.reduction = Reduction[cells.reduction]
        plan.averages = cells.reduction.startswith("SUM")
        plan.cell_bytes, plan.lane_bytes = cells.size, cells.lane_size
        plan.ignore_nan, plan.tracks = cells.ignore_nan, cells.tracks
        plan.finishes, plan.divisor = source.finishes, source.divisor
        plan.spread, plan.shares = source.spread, source.shares
        plan.buffer_bytes = with_slack(source.buffer_bytes)
        plan.total_bytes = with_slack(source.total_bytes)
        plan.counts_bytes = with_slack(source.counts_bytes)
        for along in range(AXES):
            describe(&plan.axes[along], source.axes[along])
            plan.axes[along].tile, plan.axes[along].piece = source.tile[along], source.piece[along]
            if plan.axes[along].method in (SCAN, SPREAD):
                plan.windows_bytes = max(plan.windows_bytes, source.tile[along] * sizeof(Range))


cdef Py_ssize_t with_slack(Py_ssize_t size) noexcept:
    return round_up(size + SLACK, CACHE_LINE) if size else 0


cdef describe(Axis* axis, source):
    cdef const int64_t[:, ::1] windows
    cdef const double[::1] counts
    axis.rule = {"sliding": SLIDING, "adaptive": ADAPTIVE, "listed": LISTED}[source.rule]
    axis.method = {
        "keep": KEEP, "join": JOIN, "fold": FOLD, "scan": SCAN, "slide": SLIDE, "spread": SPREAD
    }[source.method]
    axis.size, axis.out_size, axis.kernel = source.size, source.out_size, source.kernel
    axis.stride, axis.dilation, axis.begin = source.stride, source.dilation, source.begin
    axis.counted.first, axis.counted.count = source.counted
    if axis.rule == LISTED:
        windows, counts = source.table
        axis.listed_windows, axis.listed_counts = &windows[0, 0], &counts[0]
