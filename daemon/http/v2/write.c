/* The protocol's response messages as /v2 answers. */
#include <stdlib.h>
#include <string.h>

#include "http/v2/exchange.h"
#include "http/v2/json.h"
#include "oip/tensor.h"

/* Returns whether all that was printed is there. */
static bool close_text(FILE *out, bool printed)
{
    printed = printed && !ferror(out);
    return fclose(out) == 0 && printed;
}

/* Runs. All but the numbers is printed first, as a frame. They then go straight into the answer. */

struct answer_frame {
    char *text;
    size_t size;
    size_t *gaps; /* for each output, where its numbers go in the text; or 0 if it is not so sent */
    bool *binary;
};

static bool print_member(FILE *out, const char *before, const char *value)
{
    fputs(before, out);
    return v2_print_string(out, value, strlen(value));
}

static bool print_classes(FILE *out, const Inference__InferTensorContents *contents)
{
    fputc('[', out);
    for (size_t i = 0; i < contents->n_bytes_contents; i++) {
        ProtobufCBinaryData text = contents->bytes_contents[i];
        fputs(i ? "," : "", out);
        if (!v2_print_string(out, (const char *)text.data, text.len))
            return false;
    }
    fputc(']', out);
    return true;
}

static bool print_output(FILE *out, const Inference__ModelInferResponse *response, size_t index,
                         struct answer_frame *frame)
{
    const oip_output *output = response->outputs[index];
    bool printed = print_member(out, index ? ",{\"name\":" : "{\"name\":", output->name);
    fprintf(out, ",\"datatype\":\"%s\",\"shape\":[", output->datatype);
    for (size_t axis = 0; axis < output->n_shape; axis++)
        fprintf(out, axis ? ",%lld" : "%lld", (long long)output->shape[axis]);
    frame->gaps[index] = 0;
    if (frame->binary[index]) {
        fprintf(out, "],\"parameters\":{\"binary_data_size\":%zu}",
                response->raw_output_contents[index].len);
    } else {
        fputs("],\"data\":", out);
        if (output->contents)
            printed = printed && print_classes(out, output->contents);
        else
            frame->gaps[index] = ftell(out);
    }
    fputc('}', out);
    return printed;
}

static bool print_frame(const Inference__ModelInferResponse *response, struct answer_frame *frame)
{
    FILE *out = open_memstream(&frame->text, &frame->size);
    if (!out)
        return false;
    bool printed = print_member(out, "{\"model_name\":", response->model_name) &&
                   print_member(out, ",\"model_version\":", response->model_version) &&
                   (!*response->id || print_member(out, ",\"id\":", response->id));
    fprintf(out, ",\"parameters\":{\"%s\":\"%s\"},\"outputs\":[", response->parameters[0]->key,
            response->parameters[0]->value->string_param);
    for (size_t i = 0; printed && i < response->n_outputs; i++)
        printed = print_output(out, response, i, frame);
    fputs("]}", out);
    return close_text(out, printed);
}

static bool make_frame(struct v2_exchange *exchange, const Inference__ModelInferResponse *response,
                       struct answer_frame *frame)
{
    struct scratch *scratch = &exchange->call.scratch;
    frame->gaps = scratch_take(scratch, response->n_outputs, sizeof *frame->gaps);
    frame->binary = scratch_take(scratch, response->n_outputs, sizeof *frame->binary);
    size_t classes = 0;
    for (size_t i = 0; !scratch->failed && i < response->n_outputs; i++) {
        frame->binary[i] = v2_wants_binary(exchange, response->outputs[i]->name, i);
        if (response->outputs[i]->contents && !frame->binary[i])
            classes += response->raw_output_contents[i].len;
    }
    /* A stream's buffer doubles as it grows. */
    return !scratch->failed && scratch_reserve(scratch, 3 * classes) &&
           print_frame(response, frame);
}

static size_t bound_answer(const Inference__ModelInferResponse *response,
                           const struct answer_frame *frame)
{
    size_t bound = frame->size;
    for (size_t i = 0; i < response->n_outputs; i++) {
        if (frame->binary[i]) {
            bound += response->raw_output_contents[i].len;
        } else if (frame->gaps[i]) {
            tosa_tensor tensor = oip_view_output(response, i);
            bound += tosa_json_data_bound(&tensor);
        }
    }
    return bound;
}

/* Returns the end of the JSON, or NULL if the run is cancelled. */
static char *fill_frame(char *out, const Inference__ModelInferResponse *response,
                        const struct answer_frame *frame, const tosa_guard *guard)
{
    size_t at = 0;
    for (size_t i = 0; i < response->n_outputs; i++) {
        if (!frame->gaps[i])
            continue;
        tosa_tensor tensor = oip_view_output(response, i);
        out = mempcpy(out, frame->text + at, frame->gaps[i] - at);
        if (!(out = tosa_encode(out, TOSA_JSON_DATA, 1, &tensor, guard)))
            return NULL;
        at = frame->gaps[i];
    }
    return mempcpy(out, frame->text + at, frame->size - at);
}

static bool write_body(struct v2_exchange *exchange, const Inference__ModelInferResponse *response,
                       const struct answer_frame *frame, struct service_error *error)
{
    size_t bound = bound_answer(response, frame);
    char *body = exchange->answer =
        oip_reserve_answer(&exchange->call, bound) ? malloc(bound) : NULL;
    if (!body)
        return service_fail_no_memory(error);
    char *json_end = fill_frame(body, response, frame, exchange->call.scratch.guard),
         *out = json_end;
    if (!json_end)
        return service_fail(error, SERVICE_CANCELLED, "cancelled", "the run was cancelled");
    for (size_t i = 0; i < response->n_outputs; i++)
        if (frame->binary[i]) {
            ProtobufCBinaryData raw = response->raw_output_contents[i];
            out = raw.len ? mempcpy(out, raw.data, raw.len) : out;
            exchange->answer_json_size = json_end - body;
        }
    exchange->answer_size = out - body;
    return true;
}

static bool write_run(struct v2_exchange *exchange, const Inference__ModelInferResponse *response,
                      struct service_error *error)
{
    struct answer_frame frame = {0};
    bool written = make_frame(exchange, response, &frame)
                       ? write_body(exchange, response, &frame, error)
                       : service_fail_no_memory(error);
    free(frame.text);
    return written;
}

/* The rest */

/* HTTP says no with a status. */
static bool check_ready(const struct v2_exchange *exchange, const ProtobufCMessage *response,
                        struct service_error *error)
{
    if (response->descriptor != &inference__model_ready_response__descriptor ||
        ((const Inference__ModelReadyResponse *)response)->ready)
        return true;
    if (*exchange->call.subject.id)
        return service_fail(error, SERVICE_UNLOADED, "model_unloaded", "the model '%s' is unloaded",
                            exchange->model);
    return service_fail(error, SERVICE_NOT_FOUND, "not_found", "there is no model '%s'%s",
                        exchange->model, exchange->version ? " of that version" : "");
}

/* The answers to /config and /index are the only field of their message. */
static bool print_response(FILE *out, const ProtobufCMessage *response)
{
    const ProtobufCMessageDescriptor *type = response->descriptor;
    if (type == &inference__model_config_response__descriptor ||
        type == &inference__repository_index_response__descriptor)
        return v2_print_field(out, response, type->fields);
    return v2_print_message(out, response);
}

bool v2_write(struct oip_call *call, ProtobufCMessage *response, struct service_error *error)
{
    struct v2_exchange *exchange = (struct v2_exchange *)call;
    free(exchange->answer);
    exchange->answer = NULL;
    if (response->descriptor == &inference__model_infer_response__descriptor)
        return write_run(exchange, (Inference__ModelInferResponse *)response, error);
    if (!check_ready(exchange, response, error))
        return false;
    FILE *out = open_memstream(&exchange->answer, &exchange->answer_size);
    return (out && close_text(out, print_response(out, response))) || service_fail_no_memory(error);
}
