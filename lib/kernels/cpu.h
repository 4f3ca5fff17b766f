/* What the CPU can do. A level needs a set of these, and a kernel may use a further one. */
#pragma once

#include "kernels/kernel.h"

enum cpu_feature {
    CPU_X86_V3 = 1 << 0, /* all that -march=x86-64-v3 allows the compiler: AVX2, FMA, F16C... */
    CPU_X86_V4 = 1 << 1, /* AVX-512 F, BW, CD, DQ and VL */
    CPU_AVX_VNNI = 1 << 2,
    CPU_AVX512_VNNI = 1 << 3,
    CPU_AVX512_BF16 = 1 << 4,
    CPU_ARM_DOT = 1 << 5,
    CPU_ARM_BF16 = 1 << 6,
    /* Two adders of 512 bits that work beside the two multipliers: AMD's, from Zen 5 on. */
    CPU_SPARE_ADDERS = 1 << 7,
};

/* Those that the CPU has, and whose registers the operating system saves. */
unsigned cpu_features(void);

/* level_choose, for a CPU with these features. */
bool level_choose_for(unsigned features, const char *cap, enum level *level);
