# Does one task. `context` is the caller's own data, and `thread` counts from 0.
ctypedef void (*TaskFunction)(void* context, Py_ssize_t task, int thread) noexcept nogil

# The threads that a call gets.
ctypedef struct Team:
    int size
    double nanoseconds  # a guess at the call's time on one thread

cdef Team team_for(double nanoseconds) except *
cdef int run_tasks(Team team, TaskFunction function, void* context, Py_ssize_t count) except -1
