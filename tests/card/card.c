/* A card's JSON, its rankings, real numbers and state. */
#include <math.h>

#include "base/arith.h"
#include "card/support.h"

static const tosa_tensor inputs[] = {TENSOR("x", INT8, 4, 1, 3, 8, 8), TENSOR("h", INT8, 2, 1, 2)};
static const tosa_tensor outputs[] = {TENSOR("y", INT8, 2, -1, 3), TENSOR("next", INT8, 2, 1, 2)};
static const tosa_graph_info bare = {.signature = {2, 2, inputs, outputs}};
static const tosa_graph_info annotated = {
    .signature = {2, 2, inputs, outputs},
    .input_annotations = (tosa_annotation[2]){{0.1F, -1, 1, .mean = {0.5F}, .std = {0.25F}}},
    .output_annotations =
        (tosa_annotation[]){{2, 3, .n_labels = 3, .labels = (const char *[]){"a", "b", "c"}},
                            {-1, .n_labels = 1, .labels = (const char *[]){"too few"}}},
};

/* Compares without the spaces, and checks that the text makes the same card again. */
static void expect_json(tosa_card *card, const char *want)
{
    if (!card)
        fail_msg("%s", error.message);
    const char *json = tosa_card_describe(card)->json;
    char got[1024], *end = got;
    for (const char *at = json; *at; at++)
        if (*at != ' ' && *at != '\n')
            *end++ = *at;
    *end = '\0';
    assert_string_equal(got, quoted(want));
    tosa_card *again = tosa_card_new(&bare, json, strlen(json), &error);
    assert_string_equal(tosa_card_describe(again)->json, json);
    tosa_card_free(again);
    tosa_card_free(card);
}

static void keeps_every_key(void **state)
{
    (void)state;
    static const char whole[] =
        "{'inputs':{'x':{'scale':0.0186,'zero_point':-14,'picture':{'layout':'NCHW','channels':"
        "'BGR','resize':9,'filter':'bicubic','mean':[0.485,0.456,0.406],'std':[0.229]}}},"
        "'outputs':{'y':{'scale':1e-07,'zero_point':0,'softmax':true,'labels':['\\'\\u000a','',"
        "'\u00e9']},'next':{'holds_classes':true,'labels':['a']}},'state':{'h':'next'}}";
    expect_json(card_of(&bare, whole), whole);
    expect_json(card_of(&bare, ""), "{}");
    static const uint16_t wide[] = u"\ufeff{\"state\": {\"h\": \"next\"}}\r\n";
    expect_json(tosa_card_new(&bare, (const char *)wide, sizeof wide - 2, &error),
                "{'state':{'h':'next'}}");
}

static void lies_over_the_file_key_by_key(void **state)
{
    (void)state;
    expect_json(
        card_of(&annotated, ""),
        "{'inputs':{'x':{'scale':0.10000000149011612,'zero_point':-1,'picture':{'mean':[0.5],"
        "'std':[0.25]}}},'outputs':{'y':{'scale':2,'zero_point':3,'labels':['a','b','c']}}}");
    tosa_card *first = card_of(&annotated, "{'inputs':{'x':{'scale':4,'picture':{'std':2}}}}");
    const char *json =
        quoted("{'inputs':{'x':{'picture':{'mean':null}}},'outputs':{'y':{'scale':5}}}");
    tosa_card *second = tosa_card_overlay(first, json, strlen(json), &error);
    tosa_card_free(first);
    expect_json(second, "{'inputs':{'x':{'scale':4,'zero_point':-1,'picture':{'std':[2.0]}}},"
                        "'outputs':{'y':{'scale':5,'zero_point':3,'labels':['a','b','c']}}}");
    expect_json(card_of(&annotated, "{'inputs':{'x':null},'outputs':null}"), "{}");
}

static void names_what_is_wrong(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'input':{}}", "unknown key 'input' at line 1, column 10; the keys there are 'inputs'"},
        {"{'inputs':{'z':{}}}", "names the input 'z', but the graph has only 'x', 'h'"},
        {"{'outputs':{'x':{}}}", "names the output 'x'"},
        {"{'inputs':[]}", "'inputs' must be an object"},
        {"{'inputs':{'x':5}}", "'x' must be an object"},
        {"{'inputs':{'x':{'labels':[]}}}", "unknown key 'labels' for input 'x'"},
        {"{'inputs':{'x':{'scale':0}}}", "'scale' of input 'x' must be a number above 0"},
        {"{'inputs':{'x':{'scale':'1'}}}", "must be a number above 0"},
        {"{'inputs':{'x':{'scale':1e999}}}", "the scale of 'x'"},
        {"{'inputs':{'x':{'zero_point':128}}}", "128, does not fit INT8"},
        {"{'inputs':{'x':{'zero_point':0.5}}}", "must be a whole number"},
        {"{'inputs':{'x':{'picture':{'size':8}}}}", "unknown key 'size'"},
        {"{'inputs':{'x':{'picture':{'filter':'cubic'}}}}", "must be 'bilinear', 'bicubic'"},
        {"{'inputs':{'x':{'picture':{'layout':'NHWC'}}}}", "does not have 1, 3 or 4 channels"},
        {"{'inputs':{'x':{'picture':{'resize':7}}}}", "must be from 8"},
        {"{'inputs':{'x':{'picture':{'resize':[8,8]}}}}", "one whole number"},
        {"{'inputs':{'x':{'picture':{'mean':[1,2]}}}}", "has 2 values, for 3 channels"},
        {"{'inputs':{'x':{'picture':{'std':[1,0,1]}}}}", "a number other than 0"},
        {"{'outputs':{'y':{'labels':['a','b']}}}", "2 labels for output 'y', but its shape"},
        {"{'outputs':{'y':{'labels':['a',1,'c']}}}", "must be a list of strings"},
        {"{'outputs':{'y':{'softmax':1}}}", "must be true or false"},
        {"{'state':{'h':'z'}}", "names the output 'z'"},
        {"{'state':{'next':'h'}}", "names the input 'next'"},
        {"{'state':{'h':'y'}}", "from output 'y' (INT8 [-1, 3]), which does not fit"},
        {"{'state':{},'state':{}}", "has 'state' twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_error(card_of(&bare, cases[i][0]), TOSA_BAD_INPUT, cases[i][1]);
    expect_error(card_of(&bare, "{'outputs':{'y':{'labels':['caf\xe9']}}}"), TOSA_MALFORMED,
                 "not UTF-8");
    expect_error(card_of(&bare, "{'inputs':{'x':{'scale':1,}}}"), TOSA_MALFORMED, "no comma");
    expect_error(card_of(&bare, "{'inputs':{'x':{'picture':{'mean':[1"), TOSA_MALFORMED, "ends");
    expect_error(card_of(&bare, "{} {}"), TOSA_MALFORMED, "the end of the card");
}

static void expect_ranking(const char *json, size_t count, const tosa_tensor tensors[],
                           size_t depth, const char *want)
{
    tosa_card *card = card_of(&bare, json);
    tosa_ranking *ranking = tosa_card_rank(card, count, tensors, 1, depth, NULL, &error);
    if (*want == '[') {
        assert_non_null(ranking);
        char *text = malloc(tosa_json_ranking_bound(ranking) + 1);
        *tosa_json_write_ranking(text, ranking, false) = '\0';
        assert_string_equal(text, quoted(want));
        free(text);
    } else {
        expect_error(ranking, TOSA_BAD_INPUT, want);
    }
    tosa_ranking_free(ranking);
    tosa_card_free(card);
}

static void ranks_real_scores(void **state)
{
    (void)state;
    tosa_tensor both[] = {{"next", TOSA_INT8, 2, {1, 2}, (int8_t[]){0, 0}},
                          {"y", TOSA_INT8, 2, {1, 3}, (int8_t[]){5, -128, 5, 1, 2, 3}}};
    expect_ranking(
        "{'outputs':{'y':{'scale':0.5,'zero_point':1,'labels':['a','b','c']}}}", 2, both, 2,
        "[{'index': 0, 'label': 'a', 'score': 2.0}, {'index': 2, 'label': 'c', 'score': 2.0}]");
    expect_ranking("{'outputs':{'y':{'scale':9,'softmax':true}},'state':{'h':'next'}}", 2, both, 1,
                   "[{'index': 0, 'label': null, 'score': 0.5}]");
    expect_ranking("", 2, both, 1, "it is not clear which output");
    expect_ranking("{'outputs':{'y':{'softmax':true}}}", 1, both + 1, 1, "needs its 'scale'");
    expect_ranking("{'outputs':{'y':{'holds_classes':true}}}", 1, both + 1, 1, "holds classes");
    both[1].shape[0] = 2;
    expect_ranking("", 1, both + 1, 1,
                   "[[{'index': 0, 'label': null, 'score': 5.0}], [{'index': 2, 'label': null, "
                   "'score': 3.0}]]");
    expect_ranking("", 1, &(tosa_tensor){"inner", TOSA_INT32, 1, {1}, (int32_t[]){16777217}}, 9,
                   "[{'index': 0, 'label': null, 'score': 16777217}]");
}

static void ranks_as_a_sort_would(void **state)
{
    (void)state;
    enum { CLASSES = 5000 };
    static float scores[CLASSES];
    for (size_t i = 0; i < CLASSES; i++)
        scores[i] = i % 7 == 0 ? NAN : (float)(i * 7919 % 101);
    tosa_card *card = card_of(&bare, "");
    tosa_tensor tensor = {"inner", TOSA_FP32, 3, {CLASSES, 1, 1}, scores};
    tosa_ranking *all = tosa_card_rank(card, 1, &tensor, 1, SIZE_MAX, NULL, &error);
    tosa_ranking *some = tosa_card_rank(card, 1, &tensor, 1, 100, NULL, &error);
    assert_int_equal(all->depth, CLASSES);
    for (const tosa_class *a = all->best, *b = a + 1; b < all->best + CLASSES; a++, b++) {
        bool tied = a->score == b->score || (isnan(a->score) && isnan(b->score));
        assert_true(tied ? a->index < b->index : a->score > b->score || isnan(b->score));
    }
    for (size_t i = 0; i < some->depth; i++)
        assert_int_equal(some->best[i].index, all->best[i].index);
    tosa_ranking_free(all);
    tosa_ranking_free(some);
    expect_error(
        tosa_card_rank(card, 1, &tensor, 1, 100, GUARD(&(struct tally){.limit = 999}), &error),
        TOSA_NO_MEMORY, "");
    tosa_card_free(card);
}

/* Runs on a graph of two small inputs, and compares their values: `given` is JSON or raw bytes. */
static void expect_inputs(const char *json, bool real, const int8_t last[2], const char *given,
                          const char *want)
{
    const tosa_tensor small[] = {TENSOR("x", INT8, 2, 1, 1), inputs[1]};
    tosa_graph_info graph = {.signature = {2, 2, small, outputs}};
    tosa_card *card = card_of(&graph, json);
    tosa_inputs *run = tosa_inputs_new(&graph.signature, NULL, &error);
    tosa_tensor next = {"next", TOSA_INT8, 2, {1, 2}, (void *)last};
    bool ok = (!real || tosa_card_use_real(card, run, &error)) &&
              tosa_card_add_state(card, run, last != NULL, &next, &error) &&
              (*given == '{' ? tosa_inputs_read_json(run, quoted(given), strlen(given), &error)
                             : tosa_inputs_read_raw(run, given, strlen(given), &error));
    char got[256], *end = got;
    for (size_t i = 0; ok && i < run->count; i++) {
        tosa_tensor all = tosa_inputs_stack(run, &run->tensors[i]);
        *(end = tosa_json_write_data(end, &all)) = '\0';
    }
    if (ok)
        assert_string_equal(got, want);
    else
        expect_error(ok, TOSA_BAD_INPUT, want);
    tosa_inputs_free(run);
    tosa_card_free(card);
}

static void feeds_state_back(void **state)
{
    (void)state;
    static const char plain[] = "{'state':{'h':'next'}}", x[] = "{'inputs':{'x':7}}";
    static const char scaled[] = "{'state':{'h':'next'},'inputs':{'h':{'scale':2,'zero_point':-3}},"
                                 "'outputs':{'next':{'scale':1}}}";
    const int8_t last[] = {10, -20};
    expect_inputs("", false, last, x, "input 'h' (INT8 [1, 2]) is missing");
    expect_inputs(plain, false, NULL, x, "[7][0,0]");
    expect_inputs(plain, false, last, x, "[7][10,-20]");
    expect_inputs(plain, false, last, "{'inputs':{'x':7,'h':[1,2]}}", "[7][1,2]");
    expect_inputs(plain, false, NULL, "{'inputs':{'x':[[7],[8]]}}", "[7,8][0,0,0,0]");
    expect_inputs(plain, false, last, "\7", "[7][10,-20]");
    expect_inputs(plain, false, last, "\7\1\2", "[7][1,2]");
    expect_inputs(scaled, false, NULL, x, "[7][-3,-3]");
    expect_inputs(scaled, false, last, x, "[7][2,-13]");
}

static void takes_real_numbers(void **state)
{
    (void)state;
    static const char json[] = "{'inputs':{'x':{'scale':0.5}},'state':{'h':'next'}}";
    const int8_t last[] = {10, -20};
    expect_inputs(json, true, last, "{'inputs':{'x':{'dtype':'FP32','data':[3]}}}", "[6][10,-20]");
    expect_inputs(json, true, last, "\1\1\x41\x40", "[6][10,-20]");
    expect_inputs(json, false, last, "{'inputs':{'x':3}}", "[3][10,-20]");
    expect_inputs("", true, last, "", "input 'x' is INT8, so for real numbers the model");

    tosa_card *card = card_of(&annotated, "{'inputs':{'h':{'scale':0.5}}}");
    assert_true(tosa_card_check_real(card, 1, outputs, &error));
    expect_error(tosa_card_check_real(card, 2, outputs, &error), TOSA_BAD_INPUT, "output 'next'");
    tosa_inputs *run = tosa_inputs_new(&bare.signature, NULL, &error);
    tosa_array array = {'i', 1, .rank = 1, .shape = {2}, last, 2};
    assert_true(tosa_card_use_real(card, run, &error) && tosa_inputs_add(run, "h", &array, &error));
    assert_memory_equal(run->tensors[1].data, ((int8_t[]){20, -40}), 2);
    tosa_inputs_free(run);
    tosa_card_free(card);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_every_key),       cmocka_unit_test(lies_over_the_file_key_by_key),
        cmocka_unit_test(names_what_is_wrong),   cmocka_unit_test(ranks_real_scores),
        cmocka_unit_test(ranks_as_a_sort_would), cmocka_unit_test(feeds_state_back),
        cmocka_unit_test(takes_real_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
