"""The pass along rows, for pixels that are narrower than a vector.

A band has as many lines as a vector has lanes. Transposed, each of its columns is a vector, so the
pass becomes a sum of rows like the others, for any table and any number of channels. The sums are
transposed back. All three steps work on a chunk of pixels that stays in L1.
"""

from libc.stdint cimport int16_t, uint8_t

from fastconv._core cimport dtypes
from fastconv._shared.sizes cimport ceil_div
from fastconv._simd.lanes cimport load_columns, store_saturated
from fastconv._simd.vec cimport SIMD_BYTES, Vec, lanes, store, store_part

from .axis cimport step_of
from .fixed cimport whole_numbers
from .plan cimport CHANNEL, MOST_BANDS, WIDTH, Plan
from .rows cimport Rows
from .sums cimport sum_rows
from .table cimport Table, Taps
from .worker cimport Cursor, count_lines, next_line

cdef enum:
    RUN_BYTES = 16  # of each line that `load_columns` reads
    MOST_LANES = SIMD_BYTES // 2
    MOST_LINES = MOST_BANDS * MOST_LANES
    MOST_RUN = RUN_BYTES // 2

ctypedef fused word:
    int16_t
    float
    double

# The lines that are resampled together. The last is repeated to fill its band.
ctypedef struct Bands:
    Py_ssize_t lines, count
    const char* sources[MOST_LINES]
    char* targets[MOST_LINES]
    bint to_bytes


cdef void resample_columns(Worker* worker, const Lines* source, const Lines* target) noexcept nogil:
    cdef Py_ssize_t full = worker.plan.bands * worker.plan.word.lanes, left = count_lines(target)
    cdef Cursor reader = Cursor(source.data, 0, 0), writer = Cursor(target.data, 0, 0)
    cdef Py_ssize_t line
    cdef Bands bands
    bands.to_bytes = target.code == dtypes.UINT8
    while left:
        bands.lines = min(left, full)
        for line in range(bands.lines):
            bands.sources[line] = next_line(&reader, source)
            bands.targets[line] = next_line(&writer, target)
        resample_bands(worker, &bands)
        left -= bands.lines


cdef void resample_bands(Worker* worker, Bands* bands) noexcept nogil:
    cdef Py_ssize_t width = worker.plan.word.lanes, line
    bands.count = ceil_div(bands.lines, width)
    for line in range(bands.lines, bands.count * width):
        bands.sources[line] = bands.sources[bands.lines - 1]
    if worker.plan.word.size == 2:
        resample_as(worker, bands, <int16_t*>worker.columns)
    elif worker.plan.word.size == 4:
        resample_as(worker, bands, <float*>worker.columns)
    else:
        resample_as(worker, bands, <double*>worker.columns)


cdef inline void resample_as(Worker* worker, Bands* bands, word* columns) noexcept nogil:
    cdef const Plan* plan = worker.plan
    cdef const Table* table = &worker.tables[WIDTH]
    cdef Py_ssize_t channels = worker.tables[CHANNEL].outputs.count
    cdef Py_ssize_t pitch = bands.count * lanes(columns), first, low, high, done, i
    cdef Py_ssize_t pixel_bytes = channels * pitch * sizeof(word)
    cdef double gap = step_of(table.map) - table.map.taps
    cdef bint has_gaps = gap * channels * sizeof(word) >= RUN_BYTES and not plan.gathers
    cdef Taps taps
    cdef Rows rows
    for i in range(table.cells):
        worker.offsets[i] = i * pixel_bytes
    rows.arithmetic, rows.length, rows.offsets = plan.arithmetic, channels * pitch, worker.offsets
    rows.source_code = rows.target_code = plan.word.code
    rows.target, rows.target_stride = worker.column_sums, pixel_bytes
    rows.prefetches = False

    for first from 0 <= first < table.outputs.count by plan.chunk:
        rows.taps, rows.outputs = table.taps + first, min(plan.chunk, table.outputs.count - first)
        low, high = table.cells, 0
        for i in range(rows.outputs):
            taps = rows.taps[i]
            if taps.count:
                low, high = min(low, taps.first), max(high, taps.first + taps.count)
        done = low * channels
        for i in range(rows.outputs if has_gaps else 1):
            taps = rows.taps[i] if has_gaps else Taps(low, high - low, NULL)
            done = to_columns(
                columns - low * channels * pitch, bands,
                max(done, taps.first * channels), (taps.first + taps.count) * channels,
            )
        rows.source = <const char*>columns - low * pixel_bytes
        sum_rows(&rows)
        to_lines(plan, bands, <word*>worker.column_sums, first * channels, rows.outputs * channels)


cdef inline Py_ssize_t to_columns(
    word* columns, Bands* bands, Py_ssize_t x, Py_ssize_t end
) noexcept nogil:
    """Transpose the lines from element `x` to `end` or a little further, and return how far."""
    cdef Vec[word] run[MOST_RUN]
    cdef Py_ssize_t width = lanes(columns), count = bands.count, band
    cdef int step = RUN_BYTES // sizeof(word), i
    while x < end:
        for band in range(count):
            load_columns(run, bands.sources + band * width, x * sizeof(word), columns)
            for i in range(step):
                store(columns + ((x + i) * count + band) * width, run[i])
        x += step
    return x


cdef inline void to_lines(
    const Plan* plan, const Bands* bands, const word* sums, Py_ssize_t start, Py_ssize_t length
) noexcept nogil:
    """Transpose `length` columns of sums to the lines' elements from `start` on."""
    cdef Vec[word] run[MOST_RUN]
    cdef const char* columns[MOST_LANES]
    cdef Py_ssize_t width = lanes(sums), pitch = bands.count * width, lines = bands.lines
    cdef Py_ssize_t step = RUN_BYTES // sizeof(word), line, x, i
    cdef char* target
    for i in range(width):
        columns[i] = <const char*>(sums + i * pitch)
    for line from 0 <= line < lines by step:
        for x from 0 <= x < length by width:
            load_columns(run, columns, (x * pitch + line) * sizeof(word), sums)
            for i in range(step):
                if line + i == lines:
                    break
                target = bands.targets[line + i]
                if word is int16_t:
                    if bands.to_bytes:
                        store_saturated(
                            <uint8_t*>target + start + x, whole_numbers(run[i], plan.arithmetic),
                            length - x,
                        )
                        continue
                if length - x >= width:
                    store(<word*>target + start + x, run[i])
                else:
                    store_part(<word*>target + start + x, run[i], length - x)
