# Cutting a product into blocks of C, one for each task.
#
# The number of threads only decides how C is shared out, along whole tiles. How k is cut follows
# from shapes and strides alone, so the threads never change a bit of the result.

from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport ceil_div, clamp, even_block, round_up

from .product cimport COLUMNS, ITEMS, Product, batch_size, holds_words, holds_words_along_k
from .route cimport Packing

cdef enum:
    MAX_MC = 1536
    MAX_NC = 4096
    WHOLE_TILES = 24  # rows that every height of tile divides
    CHUNK_BYTES = 96 << 10
    ITEMS_BYTES = 48 << 10
    MAX_PARTS = 32
    SMALL_RESULT = 128 * 128
    SEAM_COST = 128  # multiply-adds of whole vectors

ctypedef struct Blocking:
    Py_ssize_t mc, nc, kc, nr
    Py_ssize_t items  # small matrices that a task takes together
    Py_ssize_t chunk_rows  # of a block, which are packed, summed and written while in cache
    Py_ssize_t parts, part_k  # k is split where C is too small to share out
    Py_ssize_t blocks
    bint a_in_place, b_in_place, c_in_place
    bint overruns_rows  # whole vectors of an unpacked B pass the ends of its rows


cdef inline Blocking blocking_for(
    const Product* product, Packing packing, int threads
) noexcept nogil:
    cdef Blocking blocking
    blocking.nr = packing.nr
    blocking.a_in_place = product.a.constant or holds_words_along_k(
        &product.a, COLUMNS, product.word
    )
    blocking.b_in_place = product.b.constant or packing.in_place
    blocking.overruns_rows = (
        packing.reads_whole_vectors and product.n % product.word.lanes and not product.b.constant
    )
    cut_k(&blocking, product, packing)
    blocking.c_in_place = blocking.parts == 1 and holds_words(&product.c, product.word)
    cut_c(&blocking, product, packing, threads)

    cdef Py_ssize_t size = product.word.size, kc = blocking.kc, nc = blocking.nc, m = product.m
    cdef Py_ssize_t unit = 4 if packing.nr == 1 else 2 * WHOLE_TILES
    cdef Py_ssize_t rows = budget(CHUNK_BYTES) // (size * max(kc, nc))
    blocking.chunk_rows = min(max(rows // unit, 1) * unit, blocking.mc)
    blocking.items = 1
    if blocking.chunk_rows == m and nc >= product.n and blocking.parts == 1 and not packing.room:
        blocking.items = clamp(
            budget(ITEMS_BYTES) // ((m * kc + (kc + m) * nc) * size), 1, product.c.shape[ITEMS]
        )
    blocking.blocks = (
        product.c.shape[0] * product.c.shape[1] * ceil_div(product.c.shape[ITEMS], blocking.items)
        * ceil_div(m, blocking.mc) * ceil_div(product.n, nc)
    )
    return blocking


cdef inline void cut_k(Blocking* blocking, const Product* product, Packing packing) noexcept nogil:
    cdef Py_ssize_t k = product.k, lanes = product.word.lanes
    blocking.parts, blocking.part_k = 1, k
    if 0 < 2 * packing.shortest_part <= k:
        if batch_size(product) * product.m * product.n <= SMALL_RESULT:
            while blocking.parts < MAX_PARTS and 2 * blocking.parts * packing.shortest_part <= k:
                blocking.parts *= 2  # so that the usual teams share them evenly
            blocking.part_k = round_up(ceil_div(k, blocking.parts), lanes)
            blocking.parts = ceil_div(k, blocking.part_k)
    blocking.kc = blocking.part_k
    if blocking.kc > packing.kc:
        blocking.kc = min(round_up(even_block(blocking.kc, packing.kc), lanes), packing.kc)


cdef inline void cut_c(
    Blocking* blocking, const Product* product, Packing packing, int threads
) noexcept nogil:
    """Try each width of block, with a few heights that give every thread as many tasks."""
    cdef Py_ssize_t m = product.m, n = product.n, nr = packing.nr
    cdef Py_ssize_t height = m if packing.in_place else max(blocking.kc, 1)
    cdef Py_ssize_t widest = min(
        budget(packing.block_bytes) // (height * product.word.size), MAX_NC
    )
    cdef Py_ssize_t fewest = ceil_div(m, budget(MAX_MC)), others, mc, nc, share
    # Threads that share a row of C prefetch each other's lines, which short sums cannot hide.
    cdef double seam = <double>SEAM_COST * product.word.lanes / max(product.k, 1) * (threads > 1)
    cdef double time, best = -1
    if nr == 1:  # dot products read all of A for each block of columns
        widest = n
    widest = packing.nc or clamp(widest, nr, round_up(n, nr))
    for nc from (packing.nc or nr) <= nc <= widest by nr:
        others = batch_size(product) * blocking.parts * ceil_div(n, nc)
        for share in range(4 if threads > 1 else 1):
            mc = ceil_div(m, max(ceil_div((1 << share) // 2 * threads, others), fewest))
            mc = min(round_up(mc, WHOLE_TILES), m)
            time = finishing_time(
                blocking, packing, mc, nc, seam if nc < n else 0, others * ceil_div(m, mc), threads
            )
            if best < 0 or time < best:
                best, blocking.mc, blocking.nc = time, mc, nc


cdef inline double finishing_time(
    const Blocking* blocking, Packing packing, Py_ssize_t mc, Py_ssize_t nc, double seam,
    Py_ssize_t tasks, int threads,
) noexcept nogil:
    """The relative time until the last thread is done. Short tasks even out a slow thread.

    The unit is one element of C. Fetching a column of B or a row of A costs a few of those, and
    more where it must be packed.
    """
    cdef double fetching = nc * ((1 if blocking.b_in_place else 6) + (12 if packing.room else 0))
    fetching += mc * (seam + (3 if blocking.a_in_place else 12))
    return (ceil_div(tasks, threads) + (0.05 if threads > 1 else 0)) * (mc * nc + fetching + 64)
