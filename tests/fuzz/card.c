/* Reads JSON as a card. What is accepted must be written as the same card, and is put to use. */
#include <stdlib.h>
#include <string.h>

#include <tosa/card.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const tosa_tensor inputs[] = {
    {"x", TOSA_INT8, 4, {1, 3, 5, 7}, NULL},
    {"open", TOSA_FP16, 4, {-1, -1, -1, 4}, NULL},
    {"h", TOSA_INT16, 2, {1, 3}, NULL},
};
static const tosa_tensor outputs[] = {{"y", TOSA_INT16, 2, {1, 3}, (int16_t[]){-5, 32767, 9}}};
static const tosa_graph_info graph = {.signature = {3, 1, inputs, outputs}};

static bool reserve(void *context, size_t size)
{
    (void)context;
    return size < 1 << 20;
}

static void use(const tosa_card *card, size_t seed)
{
    static const uint8_t data[9 * 9 * 4] = {1, 200, 255};
    tosa_pixels pixels = {data,         1 + seed % 9, 1 + seed / 9 % 9,
                          1 + seed % 4, seed % 8,     1 + seed % 2};
    tosa_guard guard = {.reserve = reserve};
    tosa_inputs *run = tosa_inputs_new(&graph.signature, NULL, NULL);
    tosa_card_add_state(card, run, seed % 2, outputs, NULL);
    for (int i = 0; i < 2; i++)
        tosa_card_add_pixels(card, run, NULL, &pixels, 0, 1, &guard, &(tosa_error){0});
    tosa_inputs_finish(run, &(tosa_error){0});
    tosa_inputs_free(run);

    tosa_ranking *ranking = tosa_card_rank(card, 1, outputs, 1, 2, NULL, NULL);
    char *text = ranking ? malloc(tosa_json_ranking_bound(ranking)) : NULL;
    if (text)
        tosa_json_write_ranking(text, ranking, true);
    free(text);
    tosa_ranking_free(ranking);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    tosa_card *card = tosa_card_new(&graph, (const char *)bytes, size, &(tosa_error){0});
    if (!card)
        return 0;
    const char *json = tosa_card_describe(card)->json;
    tosa_card *again = tosa_card_new(&graph, json, strlen(json), NULL);
    if (!again || strcmp(tosa_card_describe(again)->json, json) != 0)
        abort();
    use(card, size);
    tosa_card_free(again);
    tosa_card_free(card);
    return 0;
}
