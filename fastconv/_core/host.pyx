"""What Python cannot ask by itself, about the CPU, the build and DLPack capsules."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

cdef extern from *:
    """
    #include <stdint.h>
    #if defined(__x86_64__)
    #include <cpuid.h>
    #define read_cpuid __get_cpuid_count
    static uint32_t read_xcr0() {
        uint32_t low, high;
        __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #else
    #define read_cpuid(...) 0
    #define read_xcr0() 0
    #endif

    #if defined(__clang__)
    #define COMPILER_VERSION __VERSION__
    #else
    #define COMPILER_VERSION "gcc " __VERSION__
    #endif

    // `setup.py` defines these for the instructions that the assembler lacks.
    static const char* const NOT_ASSEMBLED = ""
    #if LACKS_AVX2_VNNI
        " avx2_vnni"
    #endif
    #if LACKS_AVX512_VNNI
        " avx512_vnni"
    #endif
    #if LACKS_AVX512_BF16
        " avx512_bf16"
    #endif
        ;
    """
    int read_cpuid(unsigned leaf, unsigned subleaf, unsigned*, unsigned*, unsigned*, unsigned*)
    uint32_t read_xcr0()
    const char* COMPILER_VERSION
    const char* NOT_ASSEMBLED

cdef enum:
    OSXSAVE = 1 << 27  # in ecx of CPUID leaf 1: the system lets programs read XCR0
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

compiler = COMPILER_VERSION.decode()
not_assembled = frozenset(NOT_ASSEMBLED.decode().split())


def cpuid(unsigned leaf, unsigned subleaf):
    """Return a leaf's registers by name. They are 0 if the CPU lacks it, or is no x86."""
    cdef unsigned a = 0, b = 0, c = 0, d = 0
    read_cpuid(leaf, subleaf, &a, &b, &c, &d)
    return {"eax": a, "ebx": b, "ecx": c, "edx": d}


def saved_registers():
    """Return XCR0, whose bits tell which registers the system saves when it switches threads."""
    return read_xcr0() if cpuid(1, 0)["ecx"] & OSXSAVE else 0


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
