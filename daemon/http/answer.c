/* The forms in which a run is answered. */
#include "http/rest.h"

#include <stdlib.h>
#include <string.h>

static bool allocate(struct answer *answer, size_t size, struct service_error *error)
{
    *answer = (struct answer){malloc(size ? size : 1), size};
    return answer->bytes || service_fail_no_memory(error);
}

/* From malloc, or NULL. */
static char *profile_text(const struct service_result *result)
{
    json_t *steps = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < result->n_steps; i++) {
        const tosa_step *step = &result->steps[i];
        double ms = result->step_ms[i], rate = ms > 0 ? (double)step->macs / ms / 1e6 : 0;
        ok = !json_array_append_new(steps, json_pack("{ss ss ss sI sf sf}", "kernel", step->kernel,
                                                     "operators", step->operators, "output",
                                                     step->output, "macs", (json_int_t)step->macs,
                                                     "ms", ms, "gmacs_per_s", rate));
    }
    char *text = ok ? json_dumps(steps, JSON_REAL_PRECISION(4)) : NULL;
    json_decref(steps);
    return text;
}

static bool write_document(const struct service_result *result, const char *profile,
                           struct answer *answer, struct service_error *error)
{
    size_t frame = sizeof "{\"model\": \"\", \"outputs\": , \"profile\": }\n" + SERVICE_ID_LENGTH;
    size_t bound = tosa_json_tensors_bound(result->n_outputs, result->outputs);
    if (!allocate(answer, frame + bound + (profile ? strlen(profile) : 0), error))
        return false;
    char *end = stpcpy(stpcpy(answer->bytes, "{\"model\": \""), result->model->id);
    end = tosa_json_write_tensors(stpcpy(end, "\", \"outputs\": "), result->n_outputs,
                                  result->outputs);
    if (profile)
        end = stpcpy(stpcpy(end, ", \"profile\": "), profile);
    answer->size = stpcpy(end, "}\n") - answer->bytes;
    return true;
}

static bool write_json(const struct service_result *result, struct answer *answer,
                       struct service_error *error)
{
    return write_document(result, NULL, answer, error);
}

static bool write_profiled(const struct service_result *result, struct answer *answer,
                           struct service_error *error)
{
    char *profile = profile_text(result);
    bool ok =
        profile ? write_document(result, profile, answer, error) : service_fail_no_memory(error);
    free(profile);
    return ok;
}

static bool write_raw(const struct service_result *result, struct answer *answer,
                      struct service_error *error)
{
    size_t size = 0;
    for (size_t i = 0; i < result->n_outputs; i++)
        size += tosa_tensor_size(&result->outputs[i]);
    if (!allocate(answer, size, error))
        return false;
    char *end = answer->bytes;
    for (size_t i = 0; i < result->n_outputs; i++)
        end = mempcpy(end, result->outputs[i].data, tosa_tensor_size(&result->outputs[i]));
    return true;
}

static bool write_npy(const struct service_result *result, struct answer *answer,
                      struct service_error *error)
{
    if (result->n_outputs != 1)
        return service_fail(error, SERVICE_BAD_REQUEST, "bad_accept",
                            "application/x-npy holds one tensor, but there are %zu outputs; accept "
                            "application/x-npz, or choose one with outputs=NAME",
                            result->n_outputs);
    if (!allocate(answer, tosa_npy_size(result->outputs), error))
        return false;
    tosa_npy_write(answer->bytes, result->outputs);
    return true;
}

static bool write_npz(const struct service_result *result, struct answer *answer,
                      struct service_error *error)
{
    size_t size = tosa_npz_size(result->n_outputs, result->outputs);
    if (size == 0)
        return service_fail(error, SERVICE_BAD_REQUEST, "bad_accept",
                            "the name of an output is too long for application/x-npz");
    if (!allocate(answer, size, error))
        return false;
    tosa_npz_write(answer->bytes, result->n_outputs, result->outputs);
    return true;
}

const struct answer_form answer_with_profile = {"application/json", true, write_profiled};

static const struct answer_form forms[] = {
    {"application/json", true, write_json},
    {"application/octet-stream", false, write_raw},
    {"application/x-npy", false, write_npy},
    {"application/x-npz", false, write_npz},
};

/* The weight of one item of an Accept header. */
static double quality(const char *item, size_t length)
{
    const char *q = memmem(item, length, "q=", 2);
    return q ? strtod(q + 2, NULL) : 1;
}

const struct answer_form *answer_form_for(const char *accept)
{
    const struct answer_form *best = forms;
    double best_quality = 0;
    for (const char *item = accept ? accept : ""; *item;) {
        item += strspn(item, ", \t");
        size_t length = strcspn(item, ",");
        for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
            if (media_type_is(item, forms[i].type) && quality(item, length) > best_quality) {
                best = &forms[i];
                best_quality = quality(item, length);
            }
        }
        item += length;
    }
    return best;
}
