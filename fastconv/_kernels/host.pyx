"""What the CPU and the OpenMP runtime offer. Built once, for the baseline, so it runs anywhere."""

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
    #else
    #define HAS(feature) false
    static bool has_avx_vnni() { return false; }
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
    #define HAS_AVX512 (HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") \\
                        && HAS("avx512dq") && HAS("avx512vl"))
    #define HAS_AVX512_VNNI HAS("avx512vnni")
    #define HAS_AVX512_BF16 HAS("avx512bf16")

    #if defined(_OPENMP)
    #include <omp.h>
    #define OPENMP_VERSION _OPENMP
    #define stop_team() omp_pause_resource_all(omp_pause_soft)
    #else
    #define OPENMP_VERSION 0
    #define omp_get_max_threads() 1
    #define stop_team()
    #endif
    """
    bint HAS_AVX2, HAS_AVX512, HAS_AVX512_VNNI, HAS_AVX512_BF16
    bint has_avx_vnni()
    int OPENMP_VERSION
    int omp_get_max_threads()
    void stop_team()
    const char* COMPILER_VERSION "__VERSION__"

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
openmp_version = OPENMP_VERSION
compiler = COMPILER_VERSION.decode()


def max_threads():
    """The size of OpenMP's next team, which OMP_NUM_THREADS and threadpoolctl set."""
    return omp_get_max_threads()


def stop_threads():
    """End the calling thread's idle team. The next parallel loop starts a new one."""
    stop_team()


def address(const unsigned char[::1] memory):
    """Where a buffer starts. NumPy's own ways to ask take several times as long."""
    return <size_t>&memory[0]
