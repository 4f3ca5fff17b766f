/* Triton's classification: an output's best classes, each as the text "score:index[:label]". */
#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "oip/tensor.h"

#define MAX_CLASSES (1 << 20)
#define CLASS_BOUND 64 /* bytes of a length, a number, an index and two colons */

/* Without a scale or a softmax, the score is the element itself, to its last digit. */
static int write_score(char *out, const tosa_tensor *tensor, const tosa_card_output *about,
                       size_t at, double score)
{
    tosa_tensor element = {.dtype = TOSA_FP32, .data = &(float){(float)score}};
    int64_t integer;
    if (!about->quantization.scale && !strchr("fV", tosa_array_of(tensor).kind)) {
        integer = oip_integer_at(tensor, at);
        element = (tosa_tensor){.dtype = TOSA_INT64, .data = &integer};
    }
    char list[CLASS_BOUND];
    *tosa_json_write_data(list, &element) = '\0';
    const char *number = list + strspn(list, "[\"");
    return sprintf(out, "%.*s", (int)strcspn(number, "\"]"), number);
}

/* An element of BYTES is its length and then its text. */
static void write_all(const tosa_ranking *ranking, const tosa_tensor *tensor,
                      const tosa_card_output *about, ProtobufCBinaryData *raw,
                      ProtobufCBinaryData texts[])
{
    for (size_t i = 0; i < ranking->rows * ranking->depth; i++) {
        const tosa_class *class = &ranking->best[i];
        char *text = (char *)raw->data + raw->len + sizeof(uint32_t);
        size_t at = i / ranking->depth * ranking->classes + class->index;
        size_t length = write_score(text, tensor, about, at, class->score);
        length += sprintf(text + length, ":%zu%s%s", class->index, class->label ? ":" : "",
                          class->label ? class->label : "");
        memcpy(text - sizeof(uint32_t), &(uint32_t){htole32(length)}, sizeof(uint32_t));
        raw->len += sizeof(uint32_t) + length;
        texts[i] = (ProtobufCBinaryData){length, (uint8_t *)text};
    }
}

static bool describe(struct oip_call *call, const tosa_ranking *ranking, const tosa_tensor *tensor,
                     const tosa_card_output *about, oip_output *output, ProtobufCBinaryData *raw)
{
    size_t count = ranking->rows * ranking->depth, bound = count * CLASS_BOUND;
    for (size_t i = 0; i < count && ranking->best[i].label; i++)
        bound += strlen(ranking->best[i].label);
    ProtobufCBinaryData *texts = scratch_take(&call->scratch, count, sizeof *texts);
    int64_t *shape = scratch_take(&call->scratch, 2, sizeof *shape);
    *raw = (ProtobufCBinaryData){0, scratch_take(&call->scratch, bound, 1)};
    output->contents = oip_new(call, &inference__infer_tensor_contents__descriptor);
    if (call->scratch.failed)
        return false;
    write_all(ranking, tensor, about, raw, texts);
    bool has_rows = tensor->rank > 1 || ranking->rows > 1;
    shape[0] = ranking->rows;
    shape[1] = ranking->depth;
    output->datatype = OIP_BYTES;
    output->n_shape = 1 + has_rows;
    output->shape = shape + !has_rows;
    output->contents->n_bytes_contents = count;
    output->contents->bytes_contents = texts;
    return true;
}

bool oip_write_classes(struct oip_call *call, const struct service_result *result, size_t index,
                       size_t depth, oip_output *output, ProtobufCBinaryData *raw,
                       struct service_error *error)
{
    const tosa_tensor *tensor = &result->outputs[index];
    const tosa_card_output *about = tosa_card_find_output(result->model->card, tensor->name);
    /* Unless the card tells where the classes lie, they are all of a sample, as in Triton. */
    tosa_tensor scores = *tensor;
    size_t rows = result->samples;
    if (!about->labels && !about->softmax) {
        rows = tensor->rank > 1 ? MAX(tensor->shape[0], 1) : result->samples;
        scores.rank = 2;
        scores.shape[0] = rows;
        scores.shape[1] = tosa_tensor_count(tensor) / rows;
    }
    tosa_error cause;
    tosa_ranking *ranking = tosa_card_rank(result->model->card, 1, &scores, rows,
                                           MIN(depth, MAX_CLASSES + 1), result->guard, &cause);
    if (!ranking)
        return service_fail_tosa(error, &cause);
    bool written =
        ranking->rows * ranking->depth <= MAX_CLASSES
            ? describe(call, ranking, tensor, about, output, raw) || service_fail_no_memory(error)
            : service_fail(error, SERVICE_TOO_LARGE, "too_large",
                           "the classes asked of '%s' are past the limit of %d", tensor->name,
                           MAX_CLASSES);
    tosa_ranking_free(ranking);
    return written;
}
