/* The names that files bring, made fit for signatures and messages. */
#pragma once

#include "graph/builder.h"

/* A terminated copy, in which "?" takes the place of NUL and of what is not UTF-8. */
char *clean_text(struct pool *pool, const void *text, size_t size);

/* The same, owned by the graph. It is "" after a failure. */
const char *import_text(struct graph_builder *b, const void *text, size_t size);

/* Makes a value the main block's next output, under `name`. One that must keep its own name, as an
 * input or an earlier output must, goes through an IDENTITY. `annotation` may be NULL. Returns the
 * output. */
struct value *import_output(struct graph_builder *b, struct value *value, const char *name,
                            const tosa_annotation *annotation);

/* Names each input and output of the current block that has no name of its own, by its position. */
void import_settle_names(struct graph_builder *b);
