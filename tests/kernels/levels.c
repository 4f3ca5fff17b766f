/* Which level a CPU gets. With an argument, also that this CPU gets the level of that name. */
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "kernels/cpu.h"

enum {
    ALDER_LAKE = CPU_X86_V3 | CPU_AVX_VNNI,
    SKYLAKE_SERVER = CPU_X86_V3 | CPU_X86_V4,
    ICE_LAKE = SKYLAKE_SERVER | CPU_AVX512_VNNI,
    ZEN_5 = ICE_LAKE | CPU_AVX_VNNI | CPU_AVX512_BF16,
};

static const struct {
    unsigned features;
    const char *cap, *expected;
} cases[] = {
    {0, NULL, "portable"},
    {0, "avx512", "portable"},
#if defined __x86_64__
    {CPU_AVX_VNNI, NULL, "portable"},
    {CPU_X86_V3, NULL, "avx2"},
    {ALDER_LAKE, NULL, "avxvnni"},
    {ALDER_LAKE, "avx512", "avxvnni"},
    {ALDER_LAKE, "avx2", "avx2"},
    {SKYLAKE_SERVER, NULL, "avx2"},
    {ICE_LAKE, NULL, "avx512"},
    {ICE_LAKE, "avxvnni", "avx2"},
    {ZEN_5, "avxvnni", "avxvnni"},
    {ZEN_5, "neon", "avx2"},
    {ZEN_5, "portable", "portable"},
#elif defined __aarch64__
    {CPU_ARM_DOT, NULL, "neon"},
    {CPU_ARM_DOT, "avx2", "neon"},
    {CPU_ARM_DOT, "portable", "portable"},
#endif
};

static bool gets(unsigned features, const char *cap, const char *expected)
{
    enum level level;
    if (level_choose_for(features, cap, &level) && strcmp(level_name(level), expected) == 0)
        return true;
    printf("FAILED: the features %#x, up to %s, get %s and not %s\n", features, cap ? cap : "any",
           level_name(level), expected);
    return false;
}

int main(int argc, char *argv[])
{
    bool good = argc < 2 || gets(cpu_features(), NULL, argv[1]);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        good &= gets(cases[i].features, cases[i].cap, cases[i].expected);
    return !good;
}
