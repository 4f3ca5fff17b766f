/*
 * A machine for elementwise operators and for reductions over the last axis.
 *
 * Its accumulator is a block of elements in vector registers. Each instruction applies a stage to
 * it, perhaps with more operands from streams, and jumps to the next. A phase runs its instructions
 * on each block of a tile, which is some whole rows: on all their elements, or on one value a row.
 * It may then fold each row of what it stored. So no more than a tile ever passes through memory.
 */
#pragma once

#include "kernels/tensor/arithmetic.h"

/* In stages.c, `x` is the accumulator, and `y`, `z` and `w` are the operands. */
// clang-format off
#define STAGES(X)                                                                                  \
    X(done)                                                                                        \
    X(load_8) X(load_16) X(load_32) X(load_f16) X(load_bf16) X(load_low) X(load_high)              \
    X(store_8) X(store_16) X(store_32) X(store_f16) X(store_bf16) X(store_64)                      \
    X(add) X(subtract) X(subtract_from) X(multiply) X(min) X(max) X(clamp)                         \
    X(and) X(or) X(xor) X(shift_left) X(shift_right) X(shift_signed) X(shift_rounded)              \
    X(count_zeros) X(count_down) X(equal) X(greater) X(less) X(select) X(scale) X(scale_twice)     \
    X(look_up_8) X(look_up_32) X(interpolate)                                                      \
    X(require) X(checked_add) X(checked_subtract) X(divide) X(shifted_product) X(rescale)          \
    X(to_float) X(to_int) X(round_f16) X(round_bf16) X(order)                                      \
    X(from_e4m3) X(from_e5m2) X(to_e4m3) X(to_e5m2)                                                \
    X(float_add) X(float_subtract) X(float_subtract_from) X(float_multiply) X(float_clamp)         \
    X(float_max) X(float_min) X(number_max) X(number_min)                                          \
    X(float_equal) X(float_greater) X(float_at_least)                                              \
    X(floor) X(reciprocal) X(sqrt) X(exp) X(log) X(power) X(sigmoid) X(tanh) X(erf) X(sin) X(cos)
// clang-format on

#define STAGE_CONSTANT(name) STAGE_##name,
enum stage { STAGES(STAGE_CONSTANT) STAGE_COUNT };

enum { MAX_STAGE_OPERANDS = 3 };

/* Options of STAGE_rescale. STAGE_power takes the first too. */
enum { CHECKS_INPUT = 1, CHECKS_RESULT = 2, ROUNDS_TWICE = 4 };

/* The table of STAGE_interpolate, in the two forms that levels read: each segment's two ends. */
enum { SEGMENTS = 512 };
struct segments {
    int16_t pairs[SEGMENTS][2], ends[2][SEGMENTS];
};

union immediate {
    struct scaling scaling;
    struct {
        int32_t low, high; /* or the bits of floats */
    };
    const void *table;
    int options;
};

struct instruction {
    void (*stage)(void);
    uint16_t operands[MAX_STAGE_OPERANDS]; /* streams */
    union immediate immediate;
    const void *check; /* what a fault reports */
};

/* How a stream's positions map to elements: in runs, which are consecutive elements or one element
 * repeated. Where the runs start is given by further axes, innermost first. */
struct walk {
    size_t run;
    bool repeats;
    int rank;
    size_t sizes[TOSA_MAX_RANK], strides[TOSA_MAX_RANK];
    size_t first; /* element */
};

enum home {
    HOME_SCALAR, /* `value` in every lane */
    HOME_BLOCK,  /* holds one block at a time */
    HOME_TILE,   /* at `place` in the scratch, with positions that count from the tile's start */
    HOME_INPUT,  /* the step's operand numbered `input` */
    HOME_CYCLE, /* a short input, whose `period` elements are repeated at `place` to fill its run */
    HOME_OUTPUT,
};

struct stream {
    enum home home;
    int32_t value;
    size_t input, period;
    size_t place;  /* of its first element, in bytes */
    size_t buffer; /* where in the scratch it has room for a block, or a chunk if it has a walk */
    size_t size;   /* of an element */
    const struct walk *walk; /* NULL if its elements are consecutive */
};

/* Whether it is elsewhere for each block. */
static inline bool stream_moves(const struct stream *stream)
{
    return stream->home != HOME_SCALAR && stream->home != HOME_BLOCK;
}

struct phase {
    bool per_row;
    const struct instruction *code;
    size_t n_moving;
    const uint16_t *moving; /* the streams that it uses, and that move */
    bool folds;
    enum fold fold;
    size_t from, to;   /* streams in the tile; the first may also be an input of INT8 or 32 bits */
    const void *check; /* of a sum that may overflow, or NULL */
};

struct pipeline {
    size_t rows, columns, tile_rows;
    size_t n_streams, n_phases;
    const struct stream *streams;
    const struct phase *phases;
    /* Memory is idle in the busiest phase, so that one asks for the tile's output, which is the
     * last stream, and for the next tile of this input stream. It is 0 for neither. */
    size_t prefetched, busiest;
    bool strict; /* a sum must never overflow, even on its way */
};

struct fault {
    bool stopped;
    const void *check; /* that failed, or NULL if the work was cancelled */
    size_t element;
};

enum {
    BLOCK_VECTORS = 8,
    SHORT_VECTORS = 2, /* a phase with no more than these to do has stages that skip the rest */
    CHUNK_BLOCKS = 16, /* a phase finds so many blocks of each stream, and then works on them */
};

/* One block of a stream. */
struct block_at {
    char *at;
    size_t step; /* in bytes, from one of its vectors to the next: 0 if they are the same */
};

/* The scratch starts with this. */
struct machine {
    size_t count;    /* of the block's elements that are real */
    size_t position; /* of the block, in its tile */
    size_t faulty;
    _Alignas(TOSA_ALIGNMENT) struct block_at blocks[][CHUNK_BLOCKS]; /* by stream */
};

struct stage_kernels {
    size_t lanes;
    void (*stages[STAGE_COUNT][2])(void); /* for a whole block, and for a short one */
};

struct pipeline_kernels {
    struct fault (*run)(const struct pipeline *pipeline, const struct work *work); /* by tile */
};

DECLARE_KERNELS(stage_kernels)
DECLARE_KERNELS(pipeline_kernels)
