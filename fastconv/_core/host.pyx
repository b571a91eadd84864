"""What the CPU and the OpenMP runtime offer. Built once, for the baseline, so it runs anywhere."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

cdef extern from *:
    """
    #if defined(__x86_64__)
    #include <cpuid.h>
    #define HAS(feature) (__builtin_cpu_supports(feature) != 0)
    // Older compilers have no name for AVX-VNNI.
    static bool has_avx_vnni() {
        unsigned a, b, c, d;
        return __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a >> 4 & 1);
    }
    // Nor for the rest of x86-64-v3, which a virtual machine may leave out.
    static bool has_f16c_movbe_lzcnt() {
        unsigned a, b, c, d, wanted = bit_F16C | bit_MOVBE;
        return __get_cpuid(1, &a, &b, &c, &d) && (c & wanted) == wanted
            && __get_cpuid(0x80000001, &a, &b, &c, &d) && (c & bit_LZCNT);
    }
    #else
    #define HAS(feature) false
    static bool has_f16c_movbe_lzcnt() { return false; }
    static bool has_avx_vnni() { return false; }
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") \\
                      && has_f16c_movbe_lzcnt())
    #define HAS_AVX512 (HAS_AVX2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") \\
                        && HAS("avx512dq") && HAS("avx512vl"))
    #define HAS_AVX512_VNNI HAS("avx512vnni")
    #define HAS_AVX512_BF16 HAS("avx512bf16")

    #if defined(_OPENMP)
    #include <omp.h>
    #define OPENMP_VERSION _OPENMP
    #define stop_team() omp_pause_resource_all(omp_pause_soft)
    static void start_team(int threads) {
        #pragma omp parallel num_threads(threads)
        { __asm__ volatile(""); }  // an empty region would be optimised away
    }
    #else
    #define OPENMP_VERSION 0
    #define omp_get_max_threads() 1
    #define omp_get_num_procs() 1
    #define stop_team()
    #define start_team(threads)
    #endif

    #if defined(__clang__)
    #define COMPILER_VERSION __VERSION__
    #else
    #define COMPILER_VERSION "gcc " __VERSION__
    #endif

    #include <sched.h>
    static int count_cpus() {
    #if defined(_OPENMP) && defined(__linux__)
        // Under OMP_PROC_BIND this thread is pinned to one CPU, and only OpenMP knows the rest.
        cpu_set_t cpus;
        if (!omp_get_proc_bind() && !sched_getaffinity(0, sizeof cpus, &cpus))
            return CPU_COUNT(&cpus);
    #endif
        return omp_get_num_procs();
    }
    """
    bint HAS_AVX2, HAS_AVX512, HAS_AVX512_VNNI, HAS_AVX512_BF16
    bint has_avx_vnni()
    int OPENMP_VERSION
    int omp_get_max_threads()
    int count_cpus()
    void start_team(int threads)
    void stop_team()
    const char* COMPILER_VERSION

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    int pthread_create(pthread_t*, void* attributes, void* (*run)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void** result)
    int pthread_mutex_init(pthread_mutex_t*, void* attributes)
    int pthread_mutex_destroy(pthread_mutex_t*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)

cdef enum:
    MOST_THREADS = 1024
    DLPACK_UINT = 1
    DLPACK_BFLOAT = 4

# The first fields of two structs of the DLPack standard.
ctypedef struct DLTensor:
    void* data
    int32_t device_type, device_id, ndim
    uint8_t code, bits

ctypedef struct DLManagedTensorVersioned:
    uint32_t major, minor
    void* context
    void* deleter
    uint64_t flags
    DLTensor tensor

features = frozenset(
    name
    for name, present in [
        ("avx2", HAS_AVX2),
        ("avx2_vnni", HAS_AVX2 and has_avx_vnni()),
        ("avx512", HAS_AVX2 and HAS_AVX512),
        ("avx512_vnni", HAS_AVX512_VNNI),
        ("avx512_bf16", HAS_AVX512_BF16),
    ]
    if present
)
most_threads = MOST_THREADS
openmp_version = OPENMP_VERSION
compiler = COMPILER_VERSION.decode()


def max_threads():
    """What OMP_NUM_THREADS or threadpoolctl ask for, but no more than this thread has CPUs."""
    return min(omp_get_max_threads(), count_cpus(), <int>MOST_THREADS)


cdef void* pass_gate(void* gate) noexcept nogil:
    pthread_mutex_lock(<pthread_mutex_t*>gate)
    pthread_mutex_unlock(<pthread_mutex_t*>gate)
    return NULL


def start_threads(int wanted):
    """Start the calling thread's team, as large as the system allows, and return its size.

    OpenMP ends the process if it cannot start a thread, so plain threads try first. The team
    takes at most half of the room that they find. Holding the GIL keeps Python from taking it.
    """
    cdef pthread_t[2 * MOST_THREADS] trial
    cdef pthread_mutex_t gate
    cdef int tries = 2 * min(wanted - 1, <int>MOST_THREADS), started = 0, i
    pthread_mutex_init(&gate, NULL)
    pthread_mutex_lock(&gate)
    while started < tries and pthread_create(&trial[started], NULL, pass_gate, &gate) == 0:
        started += 1
    pthread_mutex_unlock(&gate)
    for i in range(started):
        pthread_join(trial[i], NULL)
    pthread_mutex_destroy(&gate)
    start_team(1 + started // 2)
    return 1 + started // 2


def stop_threads():
    """End the calling thread's idle team. The next parallel loop starts a new one."""
    stop_team()


def relabel_bfloat16(capsule):
    """If a DLPack capsule holds bfloat16, which NumPy refuses, call it uint16 and return True."""
    cdef DLManagedTensorVersioned* versioned
    cdef DLTensor* tensor
    if PyCapsule_IsValid(capsule, "dltensor_versioned"):
        versioned = <DLManagedTensorVersioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
        if versioned.major != 1:
            return False
        tensor = &versioned.tensor
    else:
        tensor = <DLTensor*>PyCapsule_GetPointer(capsule, "dltensor")
    if tensor.code != DLPACK_BFLOAT or tensor.bits != 16:
        return False
    tensor.code = DLPACK_UINT
    return True
