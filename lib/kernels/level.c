/* Which levels this CPU has. */
#include "kernels/kernel.h"

#include <string.h>
#ifdef __aarch64__
#include <sys/auxv.h>
#endif

#include "base/arith.h"

#define LEVEL_NAME(level, unused) #level,

const char *level_name(enum level level)
{
    static const char *const names[] = {LEVELS(LEVEL_NAME, 0)};
    return names[level];
}

static enum level best_level(void)
{
#if defined __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return LEVEL_portable;
    bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    return avx512 ? LEVEL_avx512 : LEVEL_avx2;
#elif defined __aarch64__
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? LEVEL_neon : LEVEL_portable;
#else
    return LEVEL_portable;
#endif
}

bool level_choose(const char *cap, enum level *level)
{
    /* A name from another architecture caps at the level in the same place. */
    static const struct {
        const char *name;
        int place;
    } caps[] = {{"portable", 0}, {"avx2", 1}, {"avx512", 2}, {"neon", 1}};

    *level = best_level();
    for (size_t i = 0; cap && i < COUNT_OF(caps); i++)
        if (strcmp(cap, caps[i].name) == 0) {
            *level = min_int(*level, caps[i].place);
            return true;
        }
    return !cap;
}

const char *tosa_isa_resolve(const char *isa)
{
    enum level level;
    return level_choose(isa, &level) ? level_name(level) : NULL;
}
