#define _DARWIN_C_SOURCE /* NOLINT: for sysctlbyname */
#include "kernels/cpu.h"

#include <stdatomic.h>

#if defined __x86_64__
#include <cpuid.h>

struct leaf {
    unsigned a, b, c, d;
};

/* All zero if the CPU has no such leaf. */
static struct leaf read_leaf(unsigned number, unsigned part)
{
    struct leaf leaf = {0};
    __get_cpuid_count(number, part, &leaf.a, &leaf.b, &leaf.c, &leaf.d);
    return leaf;
}

static bool has_all(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

static bool has_spare_adders(void)
{
    enum { ZEN_5 = 0x1a };
    unsigned signature = read_leaf(1, 0).a;
    return read_leaf(0, 0).b == signature_AMD_ebx &&
           (signature >> 8 & 0xf) + (signature >> 20 & 0xff) >= ZEN_5;
}

static unsigned detect(void)
{
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6, AVX_VNNI = 1 << 4, AVX512_BF16 = 1 << 5 };
    unsigned basic = read_leaf(1, 0).c, extended = read_leaf(0x80000001, 0).c, saved;
    struct leaf newer = read_leaf(7, 0);
    if (!has_all(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT |
                            bit_CMPXCHG16B | bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C |
                            bit_MOVBE) ||
        !has_all(extended, bit_LAHF_LM | bit_LZCNT) ||
        !has_all(newer.b, bit_AVX2 | bit_BMI | bit_BMI2))
        return 0;
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    if (!has_all(saved, SAVES_YMM))
        return 0;
    unsigned newest = newer.a ? read_leaf(7, 1).a : 0;
    unsigned features = CPU_X86_V3 | (newest & AVX_VNNI ? CPU_AVX_VNNI : 0);
    if (!has_all(saved, SAVES_ZMM) ||
        !has_all(newer.b, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL))
        return features;
    return features | CPU_X86_V4 | (newer.c & bit_AVX512VNNI ? CPU_AVX512_VNNI : 0) |
           (newest & AVX512_BF16 ? CPU_AVX512_BF16 : 0) |
           (has_spare_adders() ? CPU_SPARE_ADDERS : 0);
}

#elif defined __aarch64__ && defined __APPLE__
#include <sys/sysctl.h>

static bool has(const char *name)
{
    int value = 0;
    return sysctlbyname(name, &value, &(size_t){sizeof value}, NULL, 0) == 0 && value;
}

static unsigned detect(void)
{
    return (has("hw.optional.arm.FEAT_DotProd") ? CPU_ARM_DOT : 0) |
           (has("hw.optional.arm.FEAT_BF16") ? CPU_ARM_BF16 : 0);
}

#elif defined __aarch64__ && defined __linux__
#include <sys/auxv.h>

static unsigned detect(void)
{
    enum { BF16 = 1 << 14 }; /* HWCAP2_BF16, which older C libraries lack */
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? CPU_ARM_DOT : 0) |
           (getauxval(AT_HWCAP2) & BF16 ? CPU_ARM_BF16 : 0);
}

#else

static unsigned detect(void)
{
    return 0;
}

#endif

/* Asked once: in a virtual machine, CPUID takes as long as compiling a small plan. */
unsigned cpu_features(void)
{
    enum { KNOWN = 1 << 30 };
    static atomic_uint features;
    if (!features)
        features = detect() | KNOWN;
    return features & ~KNOWN;
}
