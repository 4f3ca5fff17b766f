/* Decodes a JPEG or a PNG into an input. The file's size picks the input's shape and its card. */
#include <string.h>

#include "picture/picture.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const cards[] = {
        "{}",
        "{\"inputs\": {\"x\": {\"picture\": {\"resize\": 6, \"filter\": \"lanczos\"}}}}",
        "{\"inputs\": {\"x\": {\"picture\": {\"filter\": \"nearest\"}}}}",
    };
    static const tosa_tensor shapes[] = {
        {"x", TOSA_UINT8, 4, {1, 3, 2, 2}, NULL},
        {"x", TOSA_UINT8, 4, {1, 5, 70, 4}, NULL},
        {"x", TOSA_UINT8, 4, {1, 2, 5, 1}, NULL},
        {"x", TOSA_UINT8, 4, {-1, -1, -1, 3}, NULL},
    };
    tosa_graph_info graph = {.signature = {1, 0, &shapes[size % 4], shapes}};
    tosa_card *card = tosa_card_new(&graph, cards[size % 3], strlen(cards[size % 3]), NULL);
    tosa_inputs *inputs = tosa_inputs_new(&graph.signature, NULL, NULL);
    picture_add(card, inputs, NULL, 1, &(struct picture_file){bytes, size}, 1 << 18, NULL, NULL);
    tosa_inputs_free(inputs);
    tosa_card_free(card);
    return 0;
}
