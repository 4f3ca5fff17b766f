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
    void *scratch;     /* this thread's own, aligned; holds nothing between calls */
    tosa_error *error; /* may be NULL */
};

/* Returns false when a REQUIRE fails. A kernel touches no byte outside its buffers. */
typedef bool kernel_fn(const void *params, const struct work *work);

/* LEVELS(X, ...) lists this architecture's levels, lowest first. */
#if defined __x86_64__
#define LEVELS(X, ...) X(portable, __VA_ARGS__) X(avx2, __VA_ARGS__) X(avx512, __VA_ARGS__)
#elif defined __aarch64__
#define LEVELS(X, ...) X(portable, __VA_ARGS__) X(neon, __VA_ARGS__)
#else
#define LEVELS(X, ...) X(portable, __VA_ARGS__)
#endif

#define LEVEL_CONSTANT(level, prefix) prefix##level,
enum level { LEVELS(LEVEL_CONSTANT, LEVEL_) LEVEL_COUNT };

const char *level_name(enum level level);

/* The best level that this CPU has, up to the one named `cap`. False if no level has that name. */
bool level_choose(const char *cap, enum level *level);

/* Declares each level's `struct family`, and `family_at(level)`, which picks one. A source file
 * defines its own as `const struct family LEVELED(family)`. */
#define LEVEL_EXTERN(level, family) extern const struct family family##_##level;
#define LEVEL_ADDRESS(level, family) &family##_##level,
#define DECLARE_KERNELS(family)                                                                    \
    LEVELS(LEVEL_EXTERN, family)                                                                   \
    static inline const struct family *family##_at(enum level level)                               \
    {                                                                                              \
        static const struct family *const all[] = {LEVELS(LEVEL_ADDRESS, family)};                 \
        return all[level];                                                                         \
    }
