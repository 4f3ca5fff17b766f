/* Which levels this CPU has. */
#include <string.h>

#include "base/arith.h"
#include "kernels/cpu.h"

#define LEVEL_NAME(level, base, unused) #level,

const char *level_name(enum level level)
{
    static const char *const names[] = {LEVELS(LEVEL_NAME, 0)};
    return names[level];
}

/* The levels of all architectures. A cap from another one caps at the same rank here. */
static const struct level_row {
    const char *name;
    int rank;
    unsigned needs;
} rows[] = {
    {"portable", 0, 0},
    {"avx2", 1, CPU_X86_V3},
    {"avxvnni", 2, CPU_X86_V3 | CPU_AVX_VNNI},
    {"avx512", 3, CPU_X86_V3 | CPU_X86_V4 | CPU_AVX512_VNNI},
    {"neon", 1, CPU_ARM_DOT},
};

static const struct level_row *row_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (strcmp(name, rows[i].name) == 0)
            return &rows[i];
    return NULL;
}

bool level_choose_for(unsigned features, const char *cap, enum level *level)
{
    const struct level_row *top = cap ? row_named(cap) : NULL;
    *level = LEVEL_portable;
    for (enum level next = LEVEL_portable; next < LEVEL_COUNT; next++) {
        const struct level_row *row = row_named(level_name(next));
        if (row && (features & row->needs) == row->needs && (!top || row->rank <= top->rank))
            *level = next;
    }
    return top || !cap;
}

bool level_choose(const char *cap, enum level *level)
{
    return level_choose_for(cpu_features(), cap, level);
}

bool level_is_available(enum level level)
{
    enum level chosen;
    return level_choose(level_name(level), &chosen) && chosen == level;
}

const char *tosa_isa_resolve(const char *isa)
{
    enum level level;
    return level_choose(isa, &level) ? level_name(level) : NULL;
}
