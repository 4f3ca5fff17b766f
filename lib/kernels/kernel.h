/*
 * What every kernel looks like. Kernels know only plain pointers and sizes. Each source file of
 * this folder is compiled once per level, against that level's simd.h.
 */
#pragma once

#include <tosa/tosa.h>

/* A share of a step, for one thread. */
struct work {
    const void *const *in;
    void *const *out;
    size_t begin, end; /* which of the step's units to do */
    void *scratch;     /* this thread's own, aligned */
    tosa_error *error; /* may be NULL */
    /* For a unit that may take long: a kernel that is told true returns false. May be NULL. */
    bool (*cancelled)(void *context);
    void *context;
    /* Where this thread's last share of the same step ended, if `scratch` is still as that one left
     * it. Otherwise it is 0, and `scratch` holds nothing. */
    size_t last_end;
};

/* Returns false when a REQUIRE fails. A kernel touches no byte outside its buffers. */
typedef bool kernel_fn(const void *params, const struct work *work);

/* LEVELS(X, ...) lists this architecture's levels, lowest first, as X(level, base, ...). A level
 * that adds only dot products has only layers of its own, and the other kernels of its base. */
#if defined __x86_64__
#define LEVELS(X, ...)                                                                             \
    X(portable, portable, __VA_ARGS__)                                                             \
    X(avx2, avx2, __VA_ARGS__) X(avxvnni, avx2, __VA_ARGS__) X(avx512, avx512, __VA_ARGS__)
#elif defined __aarch64__
#define LEVELS(X, ...) X(portable, portable, __VA_ARGS__) X(neon, neon, __VA_ARGS__)
#else
#define LEVELS(X, ...) X(portable, portable, __VA_ARGS__)
#endif

#define LEVEL_CONSTANT(level, base, prefix) prefix##level,
enum level { LEVELS(LEVEL_CONSTANT, LEVEL_) LEVEL_COUNT };

const char *level_name(enum level level);

/* The best level that this CPU has, up to the one named `cap`. False if no level has that name. */
bool level_choose(const char *cap, enum level *level);

/* A CPU may have a level and lack a lower one. */
bool level_is_available(enum level level);

/* Declares each level's `struct family`, and `family_at(level)`, which picks one. A source file
 * defines its own as `const struct family LEVELED(family)`. */
#define DECLARE_KERNELS(family) DECLARE_KERNELS_BY(NAME_OF_BASE, family)
#define DECLARE_KERNELS_BY(NAME, family)                                                           \
    LEVELS(LEVEL_EXTERN, NAME, family)                                                             \
    static inline const struct family *family##_at(enum level level)                               \
    {                                                                                              \
        static const struct family *const all[] = {LEVELS(LEVEL_ADDRESS, NAME, family)};           \
        return all[level];                                                                         \
    }
#define NAME_OF_BASE(level, base, family) family##_##base
#define NAME_OF_LEVEL(level, base, family) family##_##level
#define LEVEL_EXTERN(level, base, NAME, family)                                                    \
    extern const struct family NAME(level, base, family);
#define LEVEL_ADDRESS(level, base, NAME, family) &NAME(level, base, family),
