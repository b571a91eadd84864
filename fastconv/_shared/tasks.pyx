"""Running numbered tasks on a team of threads, without the GIL.

Each thread works forwards through its own queue of neighbouring tasks, which share inputs, and then
steals from the far end of the others'. OpenMP's schedules give either that locality or that
balance, and on a shared machine one thread is often slower than the rest.
"""

cimport cython
from cython.parallel cimport prange

from .scratch cimport Scratch
from .sizes cimport CACHE_LINE

from fastconv._core.threads import get_num_threads, lead

cdef extern from * nogil:
    """
    #define count_down(counter) __atomic_sub_fetch(counter, 1, __ATOMIC_RELAXED)
    #define peek(counter) __atomic_load_n(counter, __ATOMIC_RELAXED)
    """
    Py_ssize_t count_down(Py_ssize_t* counter)
    Py_ssize_t peek(const Py_ssize_t* counter)

ctypedef struct Queue:
    Py_ssize_t unclaimed  # counted down before a task is taken, so the ends never cross
    Py_ssize_t back  # thieves move this end

cdef double worth_a_team = 12_000  # nanoseconds: a shorter call loses by waking the team


def set_team_threshold(double nanoseconds):
    """Set the shortest call that gets a team, and return the old value. This is for tests."""
    global worth_a_team
    worth_a_team, nanoseconds = nanoseconds, worth_a_team
    return nanoseconds


cdef Team team_for(double nanoseconds) except *:
    """One thread or all of them, since libgomp ends the surplus of a smaller team."""
    return Team(1 if nanoseconds < worth_a_team else get_num_threads(), nanoseconds)


@cython.final
cdef class ParallelLoop:
    """The tasks of one call, as a callable that `lead` can hand to another thread."""

    cdef TaskFunction function
    cdef void* context
    cdef Py_ssize_t count
    cdef Scratch queues

    def __call__(self, int threads):
        cdef Py_ssize_t front, back
        cdef int thread
        self.queues = Scratch.__new__(Scratch)
        self.queues.reserve(2 * CACHE_LINE)  # CPUs fetch lines in pairs
        self.queues.allocate(threads)
        for thread in range(threads):
            front, back = self.count * thread // threads, self.count * (thread + 1) // threads
            (<Queue*>self.queues.piece(thread, 0))[0] = Queue(back - front, back)
        for thread in prange(threads, nogil=True, num_threads=threads):
            self.work(thread, threads)

    cdef void work(self, int thread, int threads) noexcept nogil:
        cdef Py_ssize_t front = self.count * thread // threads
        cdef Queue* queue
        cdef int turn
        for turn in range(threads):
            queue = <Queue*>self.queues.piece((thread + turn) % threads, 0)
            while peek(&queue.unclaimed) > 0 and count_down(&queue.unclaimed) >= 0:
                self.function(self.context, count_down(&queue.back) if turn else front, thread)
                front += 1


cdef int run_tasks(Team team, TaskFunction function, void* context, Py_ssize_t count) except -1:
    cdef Py_ssize_t task
    if team.size == 1 or count <= 1:
        with nogil:
            for task in range(count):
                function(context, task, 0)
        return 0
    cdef ParallelLoop loop = ParallelLoop.__new__(ParallelLoop)
    loop.function, loop.context, loop.count = function, context, count
    lead(loop, team.nanoseconds, team.size)
    return 0
