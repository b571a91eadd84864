"""From a block's part of x to words, and from its reduced words to the results.

The loops use an array where it lies if its rows are dense and in the CPU's byte order. Any other
view goes through a stage in scratch, a block at a time.
"""

from libc.stdint cimport int64_t

from fastconv._shared.move cimport read_tensor, write_tensor

from .loops cimport FOLD_LOOP, LoopArgs, start_args
from .maxima cimport decode_maxima, encode_maxima
from .means cimport write_means
from .plan cimport (
    INDICES, OUT, PLAIN, TO_WORDS, WIDENED, X, PoolPlan, has_words, needs_finish, part_of
)
from .sums cimport widen_elements
from .sweep cimport dense_tensor
from .worker cimport apply_loop, copy_words, look_ahead, next_buffer, padded_rows


cdef Tensor load_words(PoolWorker* worker, const PoolBlock* block) noexcept nogil:
    """The words of a block's cells: x itself if its elements will do, or else a buffer."""
    cdef const PoolPlan* plan = worker.plan
    cdef Tensor words = part_of(plan, X, block)
    if plan.reads_x:
        look_ahead(worker, &words)
    else:
        words = padded_rows(plan, block, next_buffer(worker), words.shape)
        load_words_into(worker, block, &words)
    return words


cdef void load_words_into(
    PoolWorker* worker, const PoolBlock* block, const Tensor* words
) noexcept nogil:
    cdef const PoolPlan* plan = worker.plan
    cdef Tensor elements = part_of(plan, X, block), stage
    look_ahead(worker, &elements)
    if has_words(plan) and plan.stages_x:
        read_tensor(words, &elements)
    elif has_words(plan):
        copy_words(worker, &elements, words)
    elif plan.encoding == WIDENED:
        widen_elements(worker, elements, words)
    elif plan.stages_x:
        stage = dense_tensor(worker.x_stage, elements.shape, elements.format.size)
        read_tensor(&stage, &elements)
        encode_maxima(plan, block, stage, words[0])
    else:
        encode_maxima(plan, block, elements, words[0])


cdef void find_results(PoolWorker* worker, const PoolBlock* block) noexcept nogil:
    """Point `worker.out` and `worker.indices` at where the loops put a block's results."""
    cdef const PoolPlan* plan = worker.plan
    worker.out = part_of(plan, OUT, block)
    if plan.stages_out:
        worker.indices = dense_tensor(worker.indices_stage, worker.out.shape, sizeof(int64_t))
        worker.out = dense_tensor(worker.out_stage, worker.out.shape, worker.out.format.size)
    elif plan.has_indices:
        worker.indices = part_of(plan, INDICES, block)


cdef void write_results(
    PoolWorker* worker, const PoolBlock* block, const Tensor* words
) noexcept nogil:
    """Write a block's results, after `find_results`. The last pass may have made them already."""
    cdef const PoolPlan* plan = worker.plan
    cdef LoopArgs args
    cdef Tensor part
    if words.data == worker.out.data:
        pass
    elif plan.step == TO_WORDS:
        copy_words(worker, words, &worker.out)
    elif plan.averages:
        write_means(worker, block, words)
    elif plan.encoding == PLAIN:
        start_args(&args, FOLD_LOOP, plan.word_bytes)
        args.finishes = needs_finish(plan)
        apply_loop(worker, &args, words, &worker.out)
    else:
        decode_maxima(plan, words, &worker.out, &worker.indices)
    if plan.stages_out:
        part = part_of(plan, OUT, block)
        write_tensor(&worker.out, &part)
        if plan.has_indices:
            part = part_of(plan, INDICES, block)
            write_tensor(&worker.indices, &part)
