/* The kinds of value that an option takes, as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct unit {
    const char *suffix;
    uint64_t factor;
};

/* Each is ended by a zeroed unit, and starts with the ones to print, largest first. */
extern const struct unit plain_units[], size_units[], time_units[];

/* A number, perhaps with a fraction, and a unit in either case. Sizes are in bytes, and times in
 * milliseconds. */
bool value_read_quantity(const char *text, const struct unit units[], uint64_t *value);
void value_print_quantity(FILE *out, const struct unit units[], uint64_t value);

bool value_read_switch(const char *text, bool *value);
/* A priority of syslog. */
bool value_read_level(const char *text, int *value);
