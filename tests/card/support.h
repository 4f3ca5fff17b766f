/* What the tests of cards share. Their JSON uses ' for ". */
#pragma once

#include <stdlib.h>
#include <string.h>

#include <tosa/card.h>

#include "support/unit.h"
#include "tensor/tally.h"

#define TENSOR(name, type, rank, ...)                                                              \
    {                                                                                              \
        name, TOSA_##type, rank, {__VA_ARGS__}, NULL                                               \
    }

static tosa_error error;

/* The result lasts until the next call. */
static inline const char *quoted(const char *text)
{
    static char copy[2048];
    for (char *quote = strncpy(copy, text, sizeof copy - 1); (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

static inline tosa_card *card_of(const tosa_graph_info *graph, const char *json)
{
    return tosa_card_new(graph, quoted(json), strlen(json), &error);
}

static inline void expect_error(bool ok, tosa_status status, const char *words)
{
    if (ok || error.status != status || !strstr(error.message, quoted(words)))
        fail_msg("got <%s>, not <%s>", ok ? "success" : error.message, words);
}
