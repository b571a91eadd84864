# Sharing numbered tasks out among a team.
#
# Each thread works forwards through its own run of neighbours, which share inputs, and then helps
# the others from the far end of theirs. OpenMP's schedules give either that locality or that
# balance, and on a shared machine one thread is often slower than the rest.

from .scratch cimport CACHE_LINE, Scratch, allocate, share_of

cdef extern from * nogil:
    """
    #define count_down(counter) __atomic_sub_fetch(counter, 1, __ATOMIC_RELAXED)
    #define peek(counter) __atomic_load_n(counter, __ATOMIC_RELAXED)
    """
    Py_ssize_t count_down(Py_ssize_t* counter)
    Py_ssize_t peek(const Py_ssize_t* counter)

ctypedef struct Run:
    Py_ssize_t unclaimed  # counted down before a task is taken, so the ends never cross
    Py_ssize_t front  # only the run's owner moves this end
    Py_ssize_t back
    int helping  # the run that the owner is working on: its own, until that is done

ctypedef struct Backlog:
    Scratch runs
    int threads


cdef inline bytes deal(Backlog* backlog, Py_ssize_t tasks, int threads):
    """Deal out the tasks. The backlog lives as long as the returned object."""
    cdef bytes owner = allocate(&backlog.runs, 2 * CACHE_LINE, threads)  # lines move in pairs
    cdef Py_ssize_t front, back
    cdef int thread
    backlog.threads = threads
    for thread in range(threads):
        front, back = tasks * thread // threads, tasks * (thread + 1) // threads
        (<Run*>share_of(&backlog.runs, thread))[0] = Run(back - front, front, back, thread)
    return owner


cdef inline bint take_task(const Backlog* backlog, int thread, Py_ssize_t* task) noexcept nogil:
    """Claim the thread's next task, or return False once none is left."""
    cdef Run* own = <Run*>share_of(&backlog.runs, thread)
    cdef Run* run
    while True:
        run = <Run*>share_of(&backlog.runs, own.helping)
        if peek(&run.unclaimed) > 0 and count_down(&run.unclaimed) >= 0:
            if run == own:
                task[0], own.front = own.front, own.front + 1
            else:
                task[0] = count_down(&run.back)
            return True
        own.helping = own.helping + 1 if own.helping + 1 < backlog.threads else 0
        if own.helping == thread:
            return False
