"""Running a product as tasks, by any route.

A task owns a block of C, MC by NC. For each KC steps of k it packs a block of B, and then takes A
a chunk of rows at a time. After the last steps, each chunk is finished while it is in the cache.
"""

cimport cython

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_words, write_words
from fastconv._shared.dots cimport dot_products
from fastconv._shared.epilogue cimport Epilogue, no_epilogue
from fastconv._shared.gemm cimport Gemm, Matrix, matrix_at, multiply
from fastconv._shared.registers cimport USUAL_MR, nr_for
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range, overlap, round_up, take_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport Tensor, end_of, narrow
from fastconv._shared.word cimport Word, is_word, skip

from .blocking cimport Blocking, blocking_for
from .constants cimport use_packed_constant
from .packing cimport as_panels, as_rows, pack_panels, pack_rows, packed_bytes
from .product cimport COLUMNS, ITEMS, ROWS, batch_size
from .quantised cimport (
    column_corrections,
    has_zero_points,
    ones,
    remove_zero_points,
    rescale,
    row_corrections,
)
from .route cimport Packing

# One task's share of the work.
ctypedef struct ProductBlock:
    Tensor a, b, c, bias  # narrowed to its items, rows and columns
    Range rows, columns, steps
    char* part  # its partial sums, if k is split
    int thread


cdef int run_blocks(Route route, Product* product, double nanoseconds, dict kept) except -1:
    cdef Team team = team_for(nanoseconds)
    cdef BlockedProduct call = BlockedProduct.__new__(BlockedProduct)
    call.route, call.product = route, product
    cdef Packing packing = route.packing(product)
    call.blocking = blocking_for(product, packing, team.size)
    if kept is not None:
        use_packed_constant(product, call.blocking.nr, kept)
    call.reserve_scratch(packing.room, team.size)
    run_tasks(team, sum_block, <void*>call, call.blocking.blocks * call.blocking.parts)
    if call.blocking.parts > 1:
        run_tasks(Team(1, 0), join_parts, <void*>call, call.blocking.blocks)
        call.parts.check_fences()
    return call.scratch.check_fences()


cdef void sum_block(void* call, Py_ssize_t task, int thread) noexcept nogil:
    (<BlockedProduct>call).sum_block(task, thread)


cdef void join_parts(void* call, Py_ssize_t block, int thread) noexcept nogil:
    (<BlockedProduct>call).join_parts(block, thread)


cdef inline bint reads_bias_in_place(const Tensor* bias, Word word) noexcept nogil:
    cdef bint usable = bias.format.native and is_word(bias.format, word)
    return usable and (bias.strides[COLUMNS] == 0 or bias.strides[COLUMNS] == word.size)


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class BlockedProduct:
    cdef Route route
    cdef const Product* product
    cdef Blocking blocking
    cdef bint quantised  # there are zero points to remove
    cdef Scratch scratch, parts
    # Where each piece lies in a thread's scratch.
    cdef Py_ssize_t packed_a, packed_b, prepared_b, sums, bias, ones, by_row, by_column

    cdef int reserve_scratch(self, Py_ssize_t room, int threads) except -1:
        cdef const Product* product = self.product
        cdef Blocking* block = &self.blocking
        cdef Word word = product.word
        cdef Py_ssize_t size = block.items * word.size, width = round_up(block.nc, word.lanes)
        cdef Scratch scratch = Scratch.__new__(Scratch)
        self.quantised = has_zero_points(&product.a) or has_zero_points(&product.b)
        if not block.a_in_place:
            self.packed_a = scratch.reserve(size * block.chunk_rows * block.kc)
        if not block.b_in_place or block.overruns_rows:
            self.packed_b = scratch.reserve(
                packed_bytes(block.items, block.kc, block.nc, block.nr, word)
            )
        if room:
            self.prepared_b = scratch.reserve(room)
        if block.parts > 1:
            self.parts = Scratch.__new__(Scratch)
            self.parts.reserve(batch_size(product) * product.m * product.n * word.size)
            self.parts.allocate(block.parts)
        elif not block.c_in_place:
            self.sums = scratch.reserve(
                size * block.nc * (block.chunk_rows if block.kc == product.k else block.mc)
            )
        if product.bias.data and not reads_bias_in_place(&product.bias, word):
            self.bias = scratch.reserve(size * block.chunk_rows * block.nc)
        if self.quantised:
            self.ones = scratch.reserve(block.kc * word.size)
            self.by_row = scratch.reserve(size * 2 * block.mc)
            self.by_column = scratch.reserve(size * 2 * width)
        self.scratch = scratch
        return scratch.allocate(threads)

    cdef ProductBlock locate(self, Py_ssize_t number, int part, int thread) noexcept nogil:
        cdef const Product* product = self.product
        cdef Py_ssize_t part_k = self.blocking.part_k, first
        cdef ProductBlock block
        cdef Range items
        cdef int axis
        block.a, block.b = product.a.tensor, product.b.tensor
        block.c, block.bias, block.thread = product.c, product.bias, thread
        block.steps = overlap(Range(part * part_k, part_k), Range(0, product.k))
        block.columns = take_block(&number, Range(0, product.n), self.blocking.nc)
        block.rows = take_block(&number, Range(0, product.m), self.blocking.mc)
        if self.blocking.parts > 1:  # then a task has one item, whose number this is
            first = (number * product.m + block.rows.first) * product.n + block.columns.first
            block.part = self.parts.piece(part, first * product.word.size)
        for axis in range(ITEMS, -1, -1):
            items = take_block(
                &number, Range(0, block.c.shape[axis]), self.blocking.items if axis == ITEMS else 1
            )
            narrow(&block.a, axis, items)
            narrow(&block.b, axis, items)
            narrow(&block.c, axis, items)
            narrow(&block.bias, axis, items)
        narrow(&block.a, ROWS, block.rows)
        narrow(&block.b, COLUMNS, block.columns)
        narrow(&block.c, ROWS, block.rows)
        narrow(&block.c, COLUMNS, block.columns)
        narrow(&block.bias, ROWS, block.rows)
        narrow(&block.bias, COLUMNS, block.columns)
        return block

    cdef void sum_block(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t parts = self.blocking.parts
        cdef ProductBlock block = self.locate(task // parts, task % parts, thread)
        cdef Word word = self.product.word
        cdef Py_ssize_t step = block.steps.first, end = step + block.steps.count, row
        cdef bint finishes
        cdef Range values, rows
        cdef Gemm gemm
        cdef char* room = self.scratch.piece(thread, self.prepared_b)
        gemm.word, gemm.nr = word, self.blocking.nr
        gemm.items, gemm.n = block.c.shape[ITEMS], block.columns.count
        while True:
            gemm.k, gemm.accumulate = min(self.blocking.kc, end - step), step > block.steps.first
            values = Range(step * word.values, gemm.k * word.values)
            values = overlap(values, Range(0, block.a.shape[COLUMNS]))
            step += gemm.k
            finishes = step == end and parts == 1
            gemm.b = self.block_of_b(&block, values)
            self.route.prepare(&gemm, room)
            if has_zero_points(&self.product.a):
                self.sum_columns(&block, gemm)
            for row from 0 <= row < block.rows.count by self.blocking.chunk_rows:
                rows = Range(row, min(self.blocking.chunk_rows, block.rows.count - row))
                gemm.m, gemm.a = rows.count, self.block_of_a(&block, rows, values)
                gemm.c = self.block_of_sums(&block, row)
                gemm.epilogue = self.epilogue(&block, rows) if finishes else no_epilogue()
                if self.quantised:
                    self.run_quantised(&block, gemm, row, step == end)
                else:
                    self.route.run(&gemm, room)
                if finishes:
                    self.write(&block, &gemm, row)
            if step == end:
                return

    cdef inline Matrix block_of_a(
        self, const ProductBlock* block, Range rows, Range values
    ) noexcept nogil:
        cdef Tensor a = block.a
        narrow(&a, ROWS, rows)
        narrow(&a, COLUMNS, values)
        if self.blocking.a_in_place:
            return as_rows(&a, self.product.word)
        cdef char* room = self.scratch.piece(block.thread, self.packed_a)
        return pack_rows(room, a, self.product.word, self.product.a.flip_sign)

    cdef inline Matrix block_of_b(self, const ProductBlock* block, Range values) noexcept nogil:
        cdef const Product* product = self.product
        cdef Word word = product.word
        cdef Py_ssize_t excess = round_up(block.columns.count, word.lanes) - block.columns.count
        cdef Tensor b = block.b
        narrow(&b, ROWS, values)
        # Passing the end of a row is harmless, short of the array's end.
        if self.blocking.b_in_place and not (
            self.blocking.overruns_rows
            and skip(end_of(&b), excess, word) > end_of(&product.b.tensor)
        ):
            return as_panels(&b, word, self.blocking.nr)
        cdef char* room = self.scratch.piece(block.thread, self.packed_b)
        return pack_panels(room, &b, word, product.b.flip_sign, self.blocking.nr)

    cdef inline Matrix block_of_sums(
        self, const ProductBlock* block, Py_ssize_t row
    ) noexcept nogil:
        """Where a task sums its rows from `row` on: in C itself, if that can hold them."""
        cdef Word word = self.product.word
        cdef Py_ssize_t pitch = block.columns.count
        cdef Matrix sums
        if self.blocking.c_in_place:
            sums = as_rows(&block.c, word)
        elif self.blocking.parts > 1:
            sums = matrix_at(block.part, 0, self.product.n, 0)
        else:
            sums = matrix_at(
                self.scratch.piece(block.thread, self.sums), block.rows.count * pitch, pitch, 0
            )
            if self.blocking.kc == self.product.k:  # each chunk is written before the next
                return sums
        sums.data = skip(sums.data, row * sums.row_pitch, word)
        return sums

    cdef Epilogue epilogue(self, const ProductBlock* block, Range rows) noexcept nogil:
        cdef Word word = self.product.word
        cdef Epilogue epilogue = no_epilogue()
        cdef Tensor bias = block.bias
        cdef Py_ssize_t pitches[COLUMNS + 1]
        cdef Py_ssize_t pitch = 1
        cdef Box box
        cdef int axis
        epilogue.bounds, epilogue.is_unsigned = self.product.bounds, self.product.is_unsigned
        if self.product.bias.data == NULL:
            return epilogue
        narrow(&bias, ROWS, rows)
        if reads_bias_in_place(&bias, word):
            epilogue.bias = bias.data
            for axis in range(ITEMS, COLUMNS + 1):
                pitches[axis] = bias.strides[axis] // word.size
        else:
            epilogue.bias = self.scratch.piece(block.thread, self.bias)
            clear(&box)
            for axis in range(COLUMNS, ITEMS - 1, -1):
                pitches[axis] = pitch if bias.strides[axis] else 0
                if bias.strides[axis]:
                    add_axis(&box, bias.shape[axis], bias.strides[axis], pitch)
                    pitch *= bias.shape[axis]
            read_words(<char*>epilogue.bias, word, bias.data, bias.format, &box)
        epilogue.item_pitch, epilogue.row_pitch = pitches[ITEMS], pitches[ROWS]
        epilogue.column_pitch = pitches[COLUMNS]
        return epilogue

    cdef void write(
        self, const ProductBlock* block, const Gemm* sums, Py_ssize_t row
    ) noexcept nogil:
        cdef const Tensor* c = &block.c
        cdef Box box
        if self.product.a.scales.values:
            rescale(self.product, sums, block.rows.first + row, block.columns.first)
        if not self.blocking.c_in_place:
            clear(&box)
            add_axis(&box, sums.items, c.strides[ITEMS], sums.c.item_pitch)
            add_axis(&box, sums.m, c.strides[ROWS], sums.c.row_pitch)
            add_axis(&box, sums.n, c.strides[COLUMNS], 1)
            write_words(sums.c.data, sums.word, c.data + row * c.strides[ROWS], c.format, &box)

    cdef void join_parts(self, Py_ssize_t number, int thread) noexcept nogil:
        """Add the parts of a split k, in order, and finish their block."""
        cdef ProductBlock block = self.locate(number, 0, thread)
        cdef Py_ssize_t row, part
        cdef Gemm gemm
        gemm.word, gemm.items, gemm.n = self.product.word, 1, block.columns.count
        gemm.k, gemm.nr, gemm.accumulate = 0, nr_for(gemm.n, USUAL_MR, gemm.word), True
        for row from 0 <= row < block.rows.count by self.blocking.chunk_rows:
            gemm.m = min(self.blocking.chunk_rows, block.rows.count - row)
            gemm.a = gemm.b = gemm.c = self.block_of_sums(&block, row)
            gemm.epilogue = no_epilogue()  # each later part is added as a bias
            gemm.epilogue.row_pitch, gemm.epilogue.column_pitch = gemm.c.row_pitch, 1
            for part in range(1, self.blocking.parts):
                gemm.epilogue.bias = gemm.c.data + part * self.parts.share_bytes
                multiply(&gemm)
            gemm.epilogue = self.epilogue(&block, Range(row, gemm.m))
            multiply(&gemm)
            self.write(&block, &gemm, row)

    # Zero points: see quantised.pyx.

    cdef inline Matrix corrections(self, const ProductBlock* block) noexcept nogil:
        cdef char* room = self.scratch.piece(block.thread, self.by_column)
        return column_corrections(room, block.columns.count, self.product.word)

    cdef void sum_columns(self, const ProductBlock* block, Gemm gemm) noexcept nogil:
        gemm.a = ones(self.scratch.piece(block.thread, self.ones), gemm.k, gemm.word)
        gemm.m, gemm.c, gemm.epilogue = 1, self.corrections(block), no_epilogue()
        gemm.c.data = skip(gemm.c.data, gemm.c.row_pitch, gemm.word)
        self.route.run(&gemm, NULL)

    cdef void run_quantised(
        self, const ProductBlock* block, Gemm gemm, Py_ssize_t row, bint is_last
    ) noexcept nogil:
        """Multiply a chunk, and hold its epilogue back until the zero points are removed."""
        cdef Matrix by_row = row_corrections(
            self.scratch.piece(block.thread, self.by_row), block.rows.count
        )
        cdef Gemm raw = gemm
        by_row.data = skip(by_row.data, row * by_row.row_pitch, gemm.word)
        raw.epilogue = no_epilogue()
        self.route.run(&raw, NULL)
        if has_zero_points(&self.product.b):
            raw.b = ones(self.scratch.piece(block.thread, self.ones), gemm.k, gemm.word)
            raw.n, raw.c = 1, by_row
            dot_products(&raw)
        cdef Range values = Range(
            block.steps.first * gemm.word.values, block.steps.count * gemm.word.values
        )
        if is_last:
            remove_zero_points(
                self.product, gemm, by_row, self.corrections(block), block.rows.first + row,
                block.columns.first, overlap(values, Range(0, block.a.shape[COLUMNS])).count,
            )
