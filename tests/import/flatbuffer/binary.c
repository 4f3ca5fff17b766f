/* The binary form. flatc made each binary seed of the fuzzer from the text seed of the same name.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "import/support.h"
#include "support/random.h"

static const struct {
    const char *name, *version;
} seeds[] = {
    {"0.30", "0.30-0.50"}, {"0.60", "0.60.0"},     {"0.80", "0.80.0"},
    {"control", "1.0.0"},  {"floats", "1.0.0"},    {"layout", "1.0.0"},
    {"products", "1.0.0"}, {"quantized", "1.0.0"}, {"draft", "1.1.0-draft"},
};

static struct bytes read_seed(const char *name, bool text)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s.%s", text ? "text" : "binary", name, text ? "json" : "tosa");
    return read_graph_seed(path);
}

static void both_forms_give_one_result(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        struct bytes text = read_seed(seeds[i].name, true), file = read_seed(seeds[i].name, false);
        struct outcome expected = outcome_of(text.data, text.size, "3 1 4 1 5 9 2");
        if (strchr(expected.text, ':'))
            fail_msg("%s: %s", seeds[i].name, expected.text);
        char *odd = memmove(file.data + 1, file.data, file.size);
        struct outcome actual = outcome_of(odd, file.size, "3 1 4 1 5 9 2");
        assert_string_equal(actual.text, expected.text);
        tosa_graph *graph = tosa_graph_load(odd, file.size, NULL);
        assert_string_equal(tosa_graph_describe(graph)->version, seeds[i].version);
        tosa_graph_free(graph);
        free(text.data);
        free(file.data);
    }
}

static void constants_are_borrowed(void **state)
{
    (void)state;
    struct bytes file = read_file("docs/examples/shapes.tosa");
    tosa_graph *graph = tosa_graph_load(file.data, file.size, NULL);
    assert_non_null(graph);
    size_t constants = 0;
    for (size_t i = 0; i < graph->blocks[0]->n_values; i++) {
        const struct value *value = graph->blocks[0]->values[i];
        const char *data = value->data;
        if (!data || value->dtype == TOSA_SHAPE) /* Arm's writer does not align those */
            continue;
        assert_true(data > file.data && data < file.data + file.size);
        constants++;
    }
    assert_true(constants > 10);
    tosa_graph_free(graph);
    free(file.data);
}

/* Loads from an allocation of just this size, so that ASan sees a read past it. */
static bool loads(const char *data, size_t size)
{
    char *copy = memcpy(malloc(size), data, size);
    tosa_error error = {0};
    tosa_graph *graph = tosa_graph_load(copy, size, &error);
    assert_true(graph || (error.status != TOSA_OK && *error.message));
    bool loaded = graph != NULL;
    tosa_graph_free(graph);
    free(copy);
    return loaded;
}

static void truncated_files_are_refused(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(seeds); i++) {
        struct bytes file = read_seed(seeds[i / 2].name, i % 2);
        /* Its last bytes may be padding, or a newline. */
        for (size_t size = 1; size + 8 < file.size; size += 1 + size / 256)
            assert_false(loads(file.data, size));
        assert_bytes_refused(file.data, file.size / 2, TOSA_MALFORMED, i % 2 ? "line " : "offset ");
        free(file.data);
    }
}

static void garbled_files_load_or_are_refused(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < 2 * COUNT_OF(seeds); i++) {
        struct bytes file = read_seed(seeds[i / 2].name, i % 2);
        int refusals = 0;
        for (int turn = 0; turn < 500; turn++) {
            char *at = file.data + random_int(&seed, 0, (int64_t)file.size - 1), kept = *at;
            *at = (char)random_bits(&seed);
            refusals += !loads(file.data, file.size);
            *at = kept;
        }
        assert_true(refusals > 100);
        free(file.data);
    }
}

/* A FlatBuffer laid out by hand, with eight bytes for each field. Offsets must point forward, so
 * each thing is added after the field that refers to it. */
struct layout {
    uint8_t bytes[1 << 17];
    size_t size;
};

enum { SLOTS = 12, FIELD_SIZE = 8 };

static size_t put(struct layout *file, size_t at, uint64_t value, size_t size)
{
    memcpy(file->bytes + at, &value, size);
    return at;
}

static size_t reserve(struct layout *file, size_t size)
{
    size_t at = file->size;
    file->size += round_up((int64_t)size, 4);
    return at;
}

static void refer(struct layout *file, size_t from, size_t to)
{
    put(file, from, to - from, 4);
}

/* Makes a field present, and returns its place. */
static size_t field(struct layout *file, size_t table, size_t slot)
{
    put(file, table - 2 * (SLOTS - slot), 4 + FIELD_SIZE * slot, 2);
    return table + 4 + FIELD_SIZE * slot;
}

static size_t add_table(struct layout *file, size_t from)
{
    size_t directory = put(file, reserve(file, 4 + 2 * SLOTS), 4 + 2 * SLOTS, 2);
    size_t table = reserve(file, 4 + FIELD_SIZE * SLOTS);
    refer(file, from, put(file, table, table - directory, 4));
    return table;
}

/* Returns the place of its first item. It is also a string, for it ends with a zero. */
static size_t add_vector(struct layout *file, size_t from, size_t count, size_t item_size)
{
    size_t vector = put(file, reserve(file, 4 + count * item_size + 1), count, 4);
    refer(file, from, vector);
    return vector + 4;
}

static size_t add_list_of_one(struct layout *file, size_t table, size_t slot)
{
    return add_vector(file, field(file, table, slot), 1, 4);
}

/* A list that has one name of `length` letters `count` times over. */
static void add_names(struct layout *file, size_t from, size_t count, size_t length)
{
    size_t items = add_vector(file, from, count, 4), name = add_vector(file, items, length, 1);
    memset(file->bytes + name, 'c', length);
    for (size_t i = 0; i < count; i++)
        refer(file, items + 4 * i, name - 4);
}

struct sample {
    size_t root, version, tensor, op;
};

/* TOSA 1.0, with one CONST of an INT32 that has no data yet and is each of the outputs. */
static struct sample lay_out(struct layout *file, size_t n_outputs, size_t name_length)
{
    enum { CONST = 67, INT32 = 5 };
    *file = (struct layout){.bytes = "....TOSA", .size = 8};
    struct sample sample = {.root = add_table(file, 0)};
    sample.version = add_table(file, field(file, sample.root, 0));
    put(file, field(file, sample.version, 0), 1, 4);
    put(file, field(file, sample.version, 3), false, 1);
    size_t region = add_table(file, add_list_of_one(file, sample.root, 1));
    size_t block = add_table(file, add_list_of_one(file, region, 1));
    sample.op = add_table(file, add_list_of_one(file, block, 1));
    put(file, field(file, sample.op, 0), CONST, 4);
    add_names(file, field(file, sample.op, 4), 1, name_length);
    sample.tensor = add_table(file, add_list_of_one(file, block, 2));
    memset(file->bytes + add_vector(file, field(file, sample.tensor, 0), name_length, 1), 'c',
           name_length);
    put(file, field(file, sample.tensor, 2), INT32, 4);
    add_names(file, field(file, block, 4), n_outputs, name_length);
    return sample;
}

static void data_may_lie_behind_the_buffer(void **state)
{
    (void)state;
    static struct layout file;
    struct sample sample = lay_out(&file, 1, 1);
    assert_bytes_refused(file.bytes, file.size, TOSA_INVALID, "'c' has 0 bytes of data");
    size_t odd = put(&file, reserve(&file, 8) + 1, 123456, 4);
    put(&file, field(&file, sample.tensor, 7), odd, 8);
    put(&file, field(&file, sample.tensor, 8), 4, 8);
    struct outcome outcome = outcome_of(file.bytes, file.size, "");
    assert_string_equal(outcome.text, "123456");
    assert_bytes_refused(file.bytes, odd + 3, TOSA_MALFORMED, "before the data of 'c'");
    put(&file, field(&file, sample.tensor, 8), -odd, 8);
    assert_bytes_refused(file.bytes, file.size, TOSA_MALFORMED, "before the data of 'c'");
}

static void aliases_cannot_multiply_the_work(void **state)
{
    (void)state;
    static struct layout file;
    struct sample sample = lay_out(&file, 10000, 10000);
    add_vector(&file, field(&file, sample.tensor, 3), 4, 1);
    assert_bytes_refused(file.bytes, file.size, TOSA_TOO_LARGE, "the same bytes so often");
}

static void draft_of_the_first_release_is_told_by_its_numbering(void **state)
{
    (void)state;
    static struct layout file;
    struct sample sample = lay_out(&file, 1, 1);
    add_vector(&file, field(&file, sample.tensor, 3), 4, 1);
    put(&file, field(&file, sample.version, 3), true, 1);
    assert_bytes_refused(file.bytes, file.size, TOSA_UNSUPPORTED, "1.0.0-draft");
    put(&file, field(&file, sample.op, 1), 2, 1);
    assert_bytes_refused(file.bytes, file.size, TOSA_UNSUPPORTED, "1.0.0-draft");
    put(&file, field(&file, sample.op, 1), 67, 1);
    assert_true(loads((char *)file.bytes, file.size));
}

int test_binary(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_forms_give_one_result),
        cmocka_unit_test(constants_are_borrowed),
        cmocka_unit_test(truncated_files_are_refused),
        cmocka_unit_test(garbled_files_load_or_are_refused),
        cmocka_unit_test(data_may_lie_behind_the_buffer),
        cmocka_unit_test(aliases_cannot_multiply_the_work),
        cmocka_unit_test(draft_of_the_first_release_is_told_by_its_numbering),
    };
    return cmocka_run_group_tests_name("binary", tests, NULL, NULL);
}
