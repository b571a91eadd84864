"""The OpenMP runtime: how many threads it allows, starting its teams, and keeping it safe in forks.

OpenMP keeps one team of idle threads for each thread that calls it. A fork copies only the thread
that called it, and in the child libgomp would wait for that thread's team for ever. So the team is
ended just before a fork. Where that cannot be done, the child's first thread is an *orphan*, which
must never start a parallel loop.
"""

cdef extern from * nogil:
    """
    #include <dlfcn.h>
    #include <sched.h>
    #include <unistd.h>
    #if defined(__linux__)
    #include <sys/syscall.h>
    #define is_first_thread() (syscall(SYS_gettid) == getpid())
    #else
    #define is_first_thread() false  // other systems use LLVM's runtime, which survives a fork
    #endif

    #if defined(_OPENMP)
    #include <omp.h>
    #define OPENMP_VERSION _OPENMP
    static void run_empty_loop(int threads) {
        #pragma omp parallel num_threads(threads)
        { __asm__ volatile(""); }  // an empty region would be optimised away
    }
    // Another library may have loaded an older runtime than the one that this was built with.
    static void* find_in_runtime(const char* name) {
        Dl_info runtime;
        if (!dladdr((void*)omp_get_max_threads, &runtime)) return NULL;
        void* handle = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        return handle ? dlsym(handle, name) : NULL;
    }
    #else
    #define OPENMP_VERSION 0
    #define omp_get_max_threads() 1
    #define omp_get_num_procs() 1
    #define omp_get_thread_limit() 1
    #define run_empty_loop(threads)
    #define find_in_runtime(name) NULL
    #endif

    static int count_cpus() {
    #if defined(_OPENMP) && defined(__linux__)
        // Under OMP_PROC_BIND this thread is pinned to one CPU, and only OpenMP knows the rest.
        cpu_set_t cpus;
        if (!omp_get_proc_bind() && !sched_getaffinity(0, sizeof cpus, &cpus))
            return CPU_COUNT(&cpus);
    #endif
        return omp_get_num_procs();
    }

    static thread_local int team_wanted = 1, team_size = 1;
    static thread_local bool team_was_ended;
    """
    int OPENMP_VERSION
    int omp_get_max_threads()
    int omp_get_thread_limit()
    bint is_first_thread()
    void run_empty_loop(int threads)
    void* find_in_runtime(const char* name)
    int count_cpus()
    int team_wanted
    int team_size  # less than wanted if the system had no room for more threads
    bint team_was_ended

ctypedef void (*ForkHandler)() noexcept nogil

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    int pthread_atfork(ForkHandler before, ForkHandler in_parent, ForkHandler in_child)
    int pthread_create(pthread_t*, void* attributes, void* (*run)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void** result)
    int pthread_mutex_init(pthread_mutex_t*, void* attributes)
    int pthread_mutex_destroy(pthread_mutex_t*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)

ctypedef int (*Pause)(int kind) noexcept nogil

cdef enum:
    MOST_THREADS = 1024
    PAUSE_SOFT = 1  # omp_pause_soft

version = OPENMP_VERSION
most_threads = MOST_THREADS
thread_limit = omp_get_thread_limit()  # OMP_THREAD_LIMIT, which no team exceeds

cdef Pause pause_runtime = <Pause>find_in_runtime("omp_pause_resource_all")
cdef bint first_thread_is_orphan = False
cdef unsigned long forks = 0


def default_threads():
    """What OMP_NUM_THREADS or threadpoolctl ask for, but no more than this thread has CPUs."""
    return min(omp_get_max_threads(), count_cpus(), <int>MOST_THREADS)


def start_team(int wanted):
    """Start the calling thread's team, unless it is running, and return its size."""
    global team_wanted, team_size
    if team_wanted != wanted or team_size == 1:  # a shortage may have passed
        team_wanted, team_size = wanted, 1 + count_startable(2 * (wanted - 1)) // 2
        run_empty_loop(team_size)
    return team_size


cdef int count_startable(int tries) noexcept:
    """OpenMP ends the process if it cannot start a thread, so plain threads try first.

    A team takes at most half of the room that they find, which leaves some for the rest.
    """
    cdef pthread_t[2 * MOST_THREADS] trial
    cdef pthread_mutex_t gate
    cdef int started = 0, i
    tries = min(tries, 2 * MOST_THREADS)
    pthread_mutex_init(&gate, NULL)
    pthread_mutex_lock(&gate)
    while started < tries and pthread_create(&trial[started], NULL, pass_gate, &gate) == 0:
        started += 1
    pthread_mutex_unlock(&gate)
    for i in range(started):
        pthread_join(trial[i], NULL)
    pthread_mutex_destroy(&gate)
    return started


cdef void* pass_gate(void* gate) noexcept nogil:
    pthread_mutex_lock(<pthread_mutex_t*>gate)
    pthread_mutex_unlock(<pthread_mutex_t*>gate)
    return NULL


cpdef bint is_orphan() noexcept nogil:
    """Whether the calling thread may have a team that was left behind in a parent process."""
    return first_thread_is_orphan and is_first_thread()


def count_forks():
    """A number that changes in the child of each fork."""
    return forks


def watch_forks(bint was_forked):
    """Look after every later fork, also one from C, which Python's own hooks would miss."""
    global first_thread_is_orphan
    first_thread_is_orphan = was_forked  # another library may have had a team in the parent
    if pthread_atfork(before_fork, NULL, in_child):
        raise MemoryError("no room for a fork handler")


def end_team():
    """End the calling thread's team, where that can be done."""
    before_fork()


cdef void before_fork() noexcept nogil:
    global team_wanted, team_size, team_was_ended
    team_was_ended = pause_runtime != NULL and not is_orphan() and pause_runtime(PAUSE_SOFT) == 0
    if team_was_ended:
        team_wanted = team_size = 1


cdef void in_child() noexcept nogil:
    global first_thread_is_orphan, forks
    first_thread_is_orphan = not team_was_ended
    forks += 1
