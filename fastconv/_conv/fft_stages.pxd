from fastconv._shared.scratch cimport Scratch
from fastconv._shared.word cimport Word

cdef enum:
    MAX_STAGES = 24
    TRANSPOSE = 1  # the radix of the stage that turns lanes into vectors

# One sweep over a block. It splits each part that the stages before it left into `radix` parts.
ctypedef struct Stage:
    int radix
    Py_ssize_t span  # the words of real parts in each new part
    Py_ssize_t period  # the twiddles repeat after so many old parts
    const char* twiddles  # for each old part, `radix - 1` pairs of a cosine and a sine

ctypedef struct Transform:
    Word word
    Py_ssize_t half  # of the words in a block
    int count
    Stage stages[MAX_STAGES]
    # Before it is transposed, vector j is multiplied by `fine[j % fine_count]` and by
    # `coarse[j // fine_count % coarse_count]`. Each is a vector of cosines and one of sines.
    const char* fine
    const char* coarse
    Py_ssize_t fine_count, coarse_count

cdef Scratch plan_transform(Transform* transform, const Py_ssize_t* lengths, Word word)
