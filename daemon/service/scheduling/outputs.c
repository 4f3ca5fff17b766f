/* A run's outputs: which the plan computes, which the session keeps, and which the client sees. */
#include <stdlib.h>
#include <string.h>

#include "service/scheduling/run.h"
#include "util/size.h"

/* Choosing */

static bool names_the_defaults(const struct service_request *request,
                               const tosa_signature *signature)
{
    if (request->n_outputs != signature->n_outputs)
        return false;
    for (size_t i = 0; i < request->n_outputs; i++)
        if (strcmp(request->outputs[i], signature->outputs[i].name) != 0)
            return false;
    return true;
}

/* The session needs its state, whichever outputs the client asked for. */
static bool add_state_outputs(struct run_job *run)
{
    const struct cached_card *card = run->job.card;
    size_t count = run->request.n_outputs;
    const char **names = run->names = calloc(count + card->n_states, sizeof *names);
    if (!names)
        return service_fail_no_memory(&run->job.error);
    const char **states = names + count;
    for (size_t i = 0; i < card->n_states; i++)
        states[i] = card->states[i].name;
    for (size_t i = 0; i < count; i++) {
        const struct state_output *state =
            card_find_state(card, names[i] = run->request.outputs[i]);
        if (state)
            states[state - card->states] = NULL;
        else if (strcmp(names[i], "*") == 0)
            return true;
    }
    for (size_t i = 0; i < card->n_states; i++)
        if (states[i])
            states[run->n_added++] = states[i];
    run->variant.outputs = names;
    run->variant.n_outputs += run->n_added;
    return true;
}

bool run_choose_outputs(struct run_job *run)
{
    const struct service_request *request = &run->request;
    const struct cached_card *card = run->job.card;
    run->chosen = true;
    run->variant = (struct plan_variant){.strict = request->strict};
    if (!request->n_outputs || names_the_defaults(request, &card->model.signature))
        return true;
    run->variant.n_outputs = request->n_outputs;
    run->variant.outputs = request->outputs;
    return !run->session || !card->n_states || add_state_outputs(run);
}

static const struct state_output *find_state(const struct run_job *run, const tosa_tensor *output)
{
    return run->session ? card_find_state(run->job.card, output->name) : NULL;
}

/* A cache that grows stays in its session, unless it is asked for or is all that there is. */
static bool is_shown(const struct run_job *run, size_t index)
{
    const tosa_signature *signature = &run->job.plan->info->signature;
    if (run->request.n_outputs)
        return index + run->n_added < signature->n_outputs;
    const struct state_output *state = find_state(run, &signature->outputs[index]);
    return !state || !state->grows || run->job.card->n_growing == signature->n_outputs;
}

/* NULL unless the output is to be turned into real numbers. */
static const tosa_quantization *find_scale(const struct run_job *run, const tosa_tensor *output)
{
    if (!run->request.real)
        return NULL;
    const tosa_card_output *known = tosa_card_find_output(run->job.card->model.card, output->name);
    return known->quantization.scale != 0 ? &known->quantization : NULL;
}

/* Allocating */

size_t run_output_size(const struct run_job *run)
{
    const tosa_signature *signature = &run->job.plan->info->signature;
    size_t size = 0;
    for (size_t i = 0; i < signature->n_outputs; i++) {
        tosa_tensor output = tosa_inputs_stack(run->inputs, &signature->outputs[i]);
        size = size_add(size, size_add(tosa_tensor_size(&output), 4 * sizeof output));
        if (!is_shown(run, i))
            continue;
        if (find_scale(run, &output)) {
            output.dtype = TOSA_FP32;
            size = size_add(size, tosa_tensor_size(&output));
        }
        size = size_add(size, run->request.text_answer ? tosa_json_data_bound(&output)
                                                       : tosa_tensor_size(&output));
    }
    return size;
}

/* Room for the outputs that the session keeps, or for the others. */
static struct tensor_block *new_block(struct run_job *run, bool kept)
{
    size_t n_outputs = run->job.plan->info->signature.n_outputs, count = 0;
    size_t size = sizeof(struct tensor_block);
    for (const tosa_tensor *output = run->outputs; output < run->outputs + n_outputs; output++)
        if (kept == (find_state(run, output) != NULL)) {
            count++;
            size +=
                sizeof *output + strlen(output->name) + TOSA_ALIGNMENT + tosa_tensor_size(output);
        }
    struct tensor_block *block = malloc(size);
    if (!block)
        return NULL;
    *block = (struct tensor_block){.size = size};
    char *space = (char *)(block->tensors + count);
    for (tosa_tensor *output = run->outputs; output < run->outputs + n_outputs; output++)
        if (kept == (find_state(run, output) != NULL)) {
            const char *name = space;
            space = stpcpy(space, output->name) + 1;
            output->data = space + -(uintptr_t)space % TOSA_ALIGNMENT;
            space = (char *)output->data + tosa_tensor_size(output);
            block->tensors[block->count] = *output;
            block->tensors[block->count++].name = name;
        }
    return block;
}

bool run_allocate_outputs(struct run_job *run)
{
    const tosa_signature *signature = &run->job.plan->info->signature;
    if (!(run->outputs = calloc(signature->n_outputs + 1, sizeof *run->outputs)))
        return false;
    for (size_t i = 0; i < signature->n_outputs; i++)
        run->outputs[i] = tosa_inputs_stack(run->inputs, &signature->outputs[i]);
    bool feeds = run->session && run->job.card->n_states;
    return (run->own = new_block(run, false)) && (!feeds || (run->fed = new_block(run, true)));
}

/* Encoding */

/* Moves the outputs that the client sees to the front, and returns their count. */
static size_t gather_shown(struct run_job *run)
{
    size_t count = 0;
    for (size_t i = 0; i < run->job.plan->info->signature.n_outputs; i++)
        if (is_shown(run, i))
            run->outputs[count++] = run->outputs[i];
    return count;
}

/* Returns their data, from malloc; or NULL. */
static float *make_real(struct run_job *run, size_t count)
{
    tosa_error cause;
    if (!tosa_card_check_real(run->job.card->model.card, count, run->outputs, &cause)) {
        service_fail_tosa(&run->job.error, &cause);
        return NULL;
    }
    size_t n_values = 0;
    for (size_t i = 0; i < count; i++)
        n_values += find_scale(run, &run->outputs[i]) ? tosa_tensor_count(&run->outputs[i]) : 0;
    float *values = malloc((n_values + 1) * sizeof *values), *next = values;
    if (!values) {
        service_fail_no_memory(&run->job.error);
        return NULL;
    }
    for (tosa_tensor *output = run->outputs; output < run->outputs + count; output++) {
        const tosa_quantization *scale = find_scale(run, output);
        if (!scale)
            continue;
        tosa_tensor_to_floats(output, scale, next);
        output->dtype = TOSA_FP32;
        output->data = next;
        next += tosa_tensor_count(output);
    }
    return values;
}

bool run_encode(struct run_job *run)
{
    struct service_job *job = &run->job;
    tosa_guard guard = job_guard(job);
    struct service_result result = {
        .model = &job->card->model,
        .guard = &guard,
        .samples = run->samples,
        .n_outputs = gather_shown(run),
        .outputs = run->outputs,
        .n_steps = run->request.profile ? job->plan->info->n_steps : 0,
        .steps = job->plan->info->steps,
        .step_ms = run->step_ms,
    };
    float *reals = run->request.real ? make_real(run, result.n_outputs) : NULL;
    bool ok =
        (reals || !run->request.real) && run->request.encode(job->context, &result, &job->error);
    free(reals);
    return ok;
}
