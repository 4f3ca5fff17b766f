/* The forms in which a run is answered. */
#include "http/rest.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/size.h"

static bool allocate(struct rest_answer *answer, size_t size, struct service_error *error)
{
    free(answer->bytes);
    answer->bytes = malloc(size ? size : 1);
    answer->size = size;
    return answer->bytes || service_fail_no_memory(error);
}

/* `end` is what tosa_encode returned. */
static bool check_encoded(const char *end, struct service_error *error)
{
    return end || service_fail(error, SERVICE_CANCELLED, "cancelled", "the run was cancelled");
}

/* JSON */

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

/* A batch of one shows only in its outputs' extra axis. */
static bool is_batch(const struct service_result *result, const tosa_tensor *output)
{
    const tosa_signature *signature = &result->model->signature;
    for (size_t i = 0; i < signature->n_outputs; i++)
        if (!strcmp(signature->outputs[i].name, output->name) &&
            signature->outputs[i].rank < output->rank)
            return true;
    return result->samples > 1;
}

/* With the classes if there is a `ranking`, and else with the outputs. */
static bool write_document(const struct service_result *result, const tosa_ranking *ranking,
                           const char *profile, struct rest_answer *answer,
                           struct service_error *error)
{
    const tosa_guard *guard = result->guard;
    size_t frame = sizeof "{\"model\": \"\", \"outputs\": , \"profile\": }\n" + SERVICE_ID_LENGTH;
    size_t bound = ranking ? tosa_json_ranking_bound(ranking)
                           : tosa_json_tensors_bound(result->n_outputs, result->outputs);
    if (ranking && !guard->reserve(guard->context, bound))
        return service_fail_no_memory(error);
    if (!allocate(answer, frame + bound + (profile ? strlen(profile) : 0), error))
        return false;
    char *end = stpcpy(stpcpy(answer->bytes, "{\"model\": \""), result->model->id);
    if (ranking)
        end = tosa_json_write_ranking(stpcpy(end, "\", \"classes\": "), ranking,
                                      answer->batch ||
                                          is_batch(result, &result->outputs[ranking->output]));
    else
        end = tosa_encode(stpcpy(end, "\", \"outputs\": "), TOSA_JSON_TENSORS, result->n_outputs,
                          result->outputs, guard);
    if (!check_encoded(end, error))
        return false;
    if (profile)
        end = stpcpy(stpcpy(end, ", \"profile\": "), profile);
    answer->size = stpcpy(end, "}\n") - answer->bytes;
    return true;
}

static bool write_json(const struct service_result *result, struct rest_answer *answer,
                       struct service_error *error)
{
    tosa_error cause;
    tosa_ranking *ranking = NULL;
    if (answer->top &&
        !(ranking = tosa_card_rank(result->model->card, result->n_outputs, result->outputs,
                                   result->samples, answer->top, result->guard, &cause)))
        return service_fail_tosa(error, &cause);
    char *profile = answer->profile ? profile_text(result) : NULL;
    bool written = profile || !answer->profile
                       ? write_document(result, ranking, profile, answer, error)
                       : service_fail_no_memory(error);
    free(profile);
    tosa_ranking_free(ranking);
    return written;
}

/* Bytes */

/* The service has counted the outputs' own bytes, but NumPy's files hold some floats wider. */
static bool allocate_file(const struct service_result *result, struct rest_answer *answer,
                          size_t size, struct service_error *error)
{
    size_t counted = MIN(size, total_size(result->n_outputs, result->outputs));
    return result->guard->reserve(result->guard->context, size - counted)
               ? allocate(answer, size, error)
               : service_fail_no_memory(error);
}

static bool write_raw(const struct service_result *result, struct rest_answer *answer,
                      struct service_error *error)
{
    if (!allocate(answer, total_size(result->n_outputs, result->outputs), error))
        return false;
    char *end = answer->bytes;
    for (size_t i = 0; i < result->n_outputs; i++)
        end = mempcpy(end, result->outputs[i].data, tosa_tensor_size(&result->outputs[i]));
    return true;
}

static bool write_npy(const struct service_result *result, struct rest_answer *answer,
                      struct service_error *error)
{
    if (result->n_outputs != 1)
        return service_fail(error, SERVICE_BAD_REQUEST, "bad_accept",
                            "application/x-npy holds one tensor, but there are %zu outputs; accept "
                            "application/x-npz, or choose one with outputs=NAME",
                            result->n_outputs);
    return allocate_file(result, answer, tosa_npy_size(result->outputs), error) &&
           check_encoded(tosa_encode(answer->bytes, TOSA_NPY, 1, result->outputs, result->guard),
                         error);
}

static bool write_npz(const struct service_result *result, struct rest_answer *answer,
                      struct service_error *error)
{
    size_t size = tosa_npz_size(result->n_outputs, result->outputs);
    if (size == 0)
        return service_fail(error, SERVICE_BAD_REQUEST, "bad_accept",
                            "the name of an output is too long for application/x-npz");
    return allocate_file(result, answer, size, error) &&
           check_encoded(tosa_encode(answer->bytes, TOSA_NPZ, result->n_outputs, result->outputs,
                                     result->guard),
                         error);
}

/* Choosing */

static const struct rest_form forms[] = {
    {"application/json", true, write_json},
    {REST_RAW_TYPE, false, write_raw},
    {"application/x-npy", false, write_npy},
    {"application/x-npz", false, write_npz},
};

/* The weight of one item of an Accept header. */
static double quality(const char *item, size_t length)
{
    const char *q = memmem(item, length, "q=", 2);
    return q ? strtod(q + 2, NULL) : 1;
}

const struct rest_form *rest_form_for(const char *accept)
{
    const struct rest_form *best = forms;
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
