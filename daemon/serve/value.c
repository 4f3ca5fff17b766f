#include "serve/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

const struct unit plain_units[] = {{"", 1}, {0}};
const struct unit size_units[] = {
    {"T", 1ull << 40},
    {"TB", 1ull << 40},
    {"Ti", 1ull << 40},
    {"TiB", 1ull << 40},
    {"G", 1ull << 30},
    {"GB", 1ull << 30},
    {"Gi", 1ull << 30},
    {"GiB", 1ull << 30},
    {"M", 1ull << 20},
    {"MB", 1ull << 20},
    {"Mi", 1ull << 20},
    {"MiB", 1ull << 20},
    {"K", 1ull << 10},
    {"KB", 1ull << 10},
    {"Ki", 1ull << 10},
    {"KiB", 1ull << 10},
    {"", 1},
    {"B", 1},
    {0},
};
const struct unit time_units[] = {
    {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}, {"min", 60000}, {"", 1000}, {0},
};

bool value_read_quantity(const char *text, const struct unit units[], uint64_t *value)
{
    char *suffix;
    double number = strtod(text, &suffix);
    if (suffix == text || suffix != text + strspn(text, "0123456789."))
        return false;
    suffix += strspn(suffix, " ");
    for (const struct unit *unit = units; unit->suffix; unit++) {
        if (strcasecmp(suffix, unit->suffix) != 0)
            continue;
        /* "1.000" without a unit may be a thousand, and is no whole number as written. */
        if ((unit->factor == 1 && strchr(text, '.')) || number * (double)unit->factor > 0x1p53)
            return false;
        *value = llround(number * (double)unit->factor);
        return *value > 0 || number == 0;
    }
    return false;
}

void value_print_quantity(FILE *out, const struct unit units[], uint64_t value)
{
    while (value % units->factor != 0)
        units++;
    fprintf(out, "%" PRIu64 "%s", value / units->factor, units->suffix);
}

/* The index of the word, or -1. */
static int find_word(const char *text, const char *const words[], int count)
{
    while (count-- > 0 && !(words[count] && !strcasecmp(text, words[count])))
        continue;
    return count;
}

bool value_read_switch(const char *text, bool *value)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    int index = find_word(text, words, sizeof words / sizeof *words);
    *value = index % 2 == 1;
    return index >= 0;
}

bool value_read_level(const char *text, int *value)
{
    static const char *const words[] = {
        [LOG_ERR] = "error", [LOG_WARNING] = "warning", [LOG_INFO] = "info", [LOG_DEBUG] = "debug"};
    *value = find_word(text, words, sizeof words / sizeof *words);
    return *value >= 0;
}
