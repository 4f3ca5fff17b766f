/* Graphs in text form, as short as tests can have them, and what comes of them as text. */
#pragma once

#include "base/arith.h"
#include "graph/graph.h"
#include "support/unit.h"

#define HEADER(major, minor) "{version: {_major: " #major ", _minor: " #minor ", _draft: false}, "
#define REGIONS(blocks) "regions: [{blocks: [" blocks "]}]}"
#define BLOCKS(blocks) "blocks: [" blocks "]}"

/* A block in which one operator makes "y" of "x", given what else each of the three has. */
#define UNARY(x, y, op)                                                                            \
    "{inputs: ['x'], outputs: ['y'], tensors: [{name: 'x', " x "}, {name: 'y', " y "}], "          \
    "operators: [{inputs: ['x'], outputs: ['y'], " op "}]}"

struct bytes {
    char *data; /* from malloc, and terminated */
    size_t size;
};

/* `path` is from the top of the source tree. */
struct bytes read_file(const char *path);

/* A copy of `text` with its first `old` replaced, which lasts until the next call. */
const char *replace(const char *text, const char *old, const char *new);

/* The outputs of a run, such as "1 2 | 0.5", or else the status and message of the failure.
 * `inputs` gives the elements of all inputs, and repeats if it has too few. */
struct outcome {
    char text[4096];
};
struct outcome outcome_of(const void *bytes, size_t size, const char *inputs);

/* The same, from an optimised plan. */
struct outcome optimised_outcome_of(const void *bytes, size_t size, const char *inputs);

void assert_gives(const char *graph, const char *inputs, const char *outputs);
void assert_bytes_refused(const void *bytes, size_t size, tosa_status status, const char *cause);
void assert_refused(const char *graph, tosa_status status, const char *cause);

/* These take a seed of the fuzzers by its name, such as "pte/pair.pte". */
struct bytes read_graph_seed(const char *name);
void assert_seed_gives(const char *name, const char *inputs, const char *outputs);
void assert_seed_refused(const char *name, tosa_status status, const char *cause);

/* Such as "x INT8 [2] 0.5:-1 -> y FP32 [2]", where 0.5:-1 is a scale and a zero point. */
void assert_seed_signature(const char *name, const char *signature);

/* Each part from its start is refused, and each change of a byte is read or refused. The last
 * `spare_tail` bytes may be missing. */
void assert_seed_survives_damage(const char *name, size_t spare_tail);

int test_binary(void);
int test_blocks(void);
int test_detect(void);
int test_mlir(void);
int test_pte(void);
int test_text(void);
int test_upgrade(void);
int test_vgf(void);
