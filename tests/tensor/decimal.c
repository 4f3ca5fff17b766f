/* Decimal conversion, against the C library's. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/element.h"
#include "support/random.h"
#include "support/unit.h"
#include "tensor/decimal.h"

static struct decimal scan(const char *text)
{
    struct decimal number;
    assert_ptr_equal(decimal_scan(&number, text, text + strlen(text)), text + strlen(text));
    return number;
}

static float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void check_read(const char *text)
{
    struct decimal number = scan(text);
    float got = decimal_to_float(&number), want = strtof(text, NULL);
    if (got != want || !signbit(got) != !signbit(want))
        fail_msg("%s read as %a, not %a", text, got, want);
}

static void reads_floats_correctly_rounded(void **state)
{
    (void)state;
    static const char *const edges[] = {"0",
                                        "-0",
                                        "-0.0e9",
                                        "1e-46",
                                        "7.1e-46",
                                        "3.4028235e38",
                                        "3.4028236e38",
                                        "1e400",
                                        "1e-400",
                                        "16777217",
                                        "7.038531e-26",
                                        "1e99999999999999999999999",
                                        "0.000000000000000000000000000001e30",
                                        "123456789012345678901234567890"};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        check_read(edges[i]);

    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        uint32_t bits = (uint32_t)random_int(&seed, 0, 0x7f7ffffe);
        double tie = ((double)float_of(bits) + float_of(bits + 1)) / 2;
        char text[256];
        snprintf(text, sizeof text, "%.*e", (int)random_int(&seed, 0, 20), tie);
        check_read(text);
        snprintf(text, sizeof text, "%.160f", tie);
        check_read(text);
        text[strlen(text) - 1] = '1';
        check_read(text);
    }
}

static void rounds_once_to_narrow_floats(void **state)
{
    (void)state;
    struct decimal tie = scan("2049"), above = scan("2049.00001");
    assert_int_equal(narrow_encode(TOSA_FP16, decimal_to_narrow(&tie)), 0x6800);
    assert_int_equal(narrow_encode(TOSA_FP16, decimal_to_narrow(&above)), 0x6801);
}

static void reads_integers_exactly(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum misfit misfit;
        int64_t value;
    } cases[] = {
        {"9223372036854775807", MISFIT_NONE, INT64_MAX},
        {"-9223372036854775808", MISFIT_NONE, INT64_MIN},
        {"9007199254740993.000000000000000000000", MISFIT_NONE, 9007199254740993},
        {"1.25e2", MISFIT_NONE, 125},
        {"1200e-2", MISFIT_NONE, 12},
        {"0e-999999999999", MISFIT_NONE, 0},
        {"9223372036854775808", MISFIT_RANGE, 0},
        {"18446744073709551617", MISFIT_RANGE, 0},
        {"1e999999999999", MISFIT_RANGE, 0},
        {"0.5", MISFIT_FRACTION, 0},
        {"1.00000000000000000000000001", MISFIT_FRACTION, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct decimal number = scan(cases[i].text);
        int64_t value = 0;
        assert_int_equal(decimal_to_integer(&number, &value), cases[i].misfit);
        assert_int_equal(value, cases[i].value);
    }
}

static void refuses_what_json_does(void **state)
{
    (void)state;
    static const char *const texts[] = {"", "-", "+1", ".5", "1.", "01", "1e", "1e+", "--1"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_null(decimal_scan(&(struct decimal){0}, texts[i], texts[i] + strlen(texts[i])));
}

static void writes_integers(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 100000; i++) {
        int64_t value = i ? (int64_t)random_bits(&seed) >> i % 64 : INT64_MIN;
        char got[DECIMAL_SLACK], want[DECIMAL_SLACK];
        *decimal_write_integer(got, value) = '\0';
        snprintf(want, sizeof want, "%" PRId64, value);
        assert_string_equal(got, want);
    }
}

static void writes_floats_as_people_do(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "0.0",          "-0.0",        "1.0",           "0.1",           "-1.5",          "100.0",
        "16777216.0",   "123456790.0", "1e9",           "0.0001",        "0.00012345678", "1e-5",
        "3.4028235e38", "1e-45",       "1.1754944e-38", "1.2621775e-29", "0.33333334"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char got[DECIMAL_SLACK];
        *decimal_write_float(got, strtof(texts[i], NULL)) = '\0';
        assert_string_equal(got, texts[i]);
    }
}

static void writes_the_fewest_digits(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (uint32_t i = 1; i < 100000; i++) {
        float value = float_of(i < 255 ? i << 23 : (uint32_t)random_int(&seed, 1, 0x7f7fffff));
        char text[DECIMAL_SLACK], shorter[64];
        *decimal_write_float(text, value) = '\0';
        assert_true(strlen(text) <= 14 && strtof(text, NULL) == value);

        struct decimal number = scan(text);
        for (; number.significand % 10 == 0; number.exponent++)
            number.significand /= 10;
        for (uint64_t up = 0; up <= 1 && number.significand >= 10; up++) {
            snprintf(shorter, sizeof shorter, "%" PRIu64 "e%" PRId64, number.significand / 10 + up,
                     number.exponent + 1);
            if (strtof(shorter, NULL) == value)
                fail_msg("%s could be %s", text, shorter);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_floats_correctly_rounded),
        cmocka_unit_test(rounds_once_to_narrow_floats),
        cmocka_unit_test(reads_integers_exactly),
        cmocka_unit_test(refuses_what_json_does),
        cmocka_unit_test(writes_integers),
        cmocka_unit_test(writes_floats_as_people_do),
        cmocka_unit_test(writes_the_fewest_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
