/* Each level's reader of 8-bit integers against strtol, on lists with one character spoilt. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/tensor/digits.h"
#include "support/random.h"

enum { ROUNDS = 20000, COUNT = 100, WIDEST_VECTOR = 64 };

/* Whether the text up to `end` is exactly `count` numbers, as JSON spells them, with these bytes.
 */
static bool spells(const char *text, const char *end, long min, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        text += strspn(text, " ");
        char plain[24];
        long value = strtol(text, NULL, 10);
        int length = sprintf(plain, "%s%ld,", *text == '-' ? "-" : "", labs(value));
        if (strncmp(text, plain, length) != 0 || value < min || value > min + UINT8_MAX ||
            bytes[i] != (uint8_t)value)
            return false;
        text += length;
    }
    return text == end;
}

static bool check(enum level level, uint64_t seed)
{
    static const char spoilers[] = "0123456789 -,.e\n[";
    long min = seed % 2 ? INT8_MIN : 0, most = seed % 5 ? min + UINT8_MAX : 9;
    bool spaced = seed & 2, spoilt = seed & 4;
    char text[COUNT * 8], *start = stpcpy(text, "[[[0,"), *end = start;
    for (int i = 0; i < COUNT; i++)
        end += sprintf(end, spaced ? " %d," : "%d,", (int)random_int(&seed, min, most));
    if (spoilt)
        start[random_int(&seed, 0, end - start - 1)] =
            spoilers[random_int(&seed, 0, sizeof spoilers - 2)];

    uint8_t bytes[2 * COUNT];
    struct digit_reader reader = {start, end, bytes, bytes + sizeof bytes, -min, min + UINT8_MAX};
    digit_kernels_at(level)->read(&reader);
    if (spells(start, reader.at, min, bytes, reader.out - bytes) &&
        (spoilt || end - reader.at < WIDEST_VECTOR + (long)sizeof " -128"))
        return true;
    printf("FAILED at %s: %s\n", level_name(level), text);
    return false;
}

int main(void)
{
    int passed = 0;
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        if (!level_is_available(level)) {
            printf("%s SKIPPED\n", level_name(level));
            continue;
        }
        for (uint64_t seed = 0; seed < ROUNDS; seed++)
            if (!check(level, seed))
                return 1;
        passed++;
    }
    printf("%d passed, 0 failed\n", passed);
    return 0;
}
