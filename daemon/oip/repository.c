/* The store as Triton's model repository: its index, its statistics, loading and unloading. */
#include <string.h>

#include "oip/methods.h"

/* A model is listed under each of its names or, if it has none, under its id. */
static size_t count_names(const struct service_entry *entry)
{
    return entry->n_names ? entry->n_names : 1;
}

static char *name_at(const struct service_entry *entry, size_t index)
{
    return entry->n_names ? entry->names[index] : (char *)entry->id;
}

static size_t count_rows(const struct service_reply *reply)
{
    size_t count = 0;
    for (size_t i = 0; i < reply->n_entries; i++)
        count += count_names(&reply->entries[i]);
    return count;
}

/* Index */

static void reply_index(void *context, const struct service_reply *reply)
{
    if (oip_failed(context, reply))
        return;
    const Inference__RepositoryIndexRequest *request = ((struct oip_call *)context)->request;
    Inference__RepositoryIndexResponse response = INFERENCE__REPOSITORY_INDEX_RESPONSE__INIT;
    response.models = oip_new_list(
        context, &inference__repository_index_response__model_index__descriptor, count_rows(reply));
    for (size_t i = 0; response.models && i < reply->n_entries; i++)
        for (size_t n = 0; n < count_names(&reply->entries[i]); n++) {
            bool unloaded = reply->entries[i].unloaded[n];
            if (unloaded && request->ready)
                continue;
            Inference__RepositoryIndexResponse__ModelIndex *row =
                response.models[response.n_models++];
            row->name = name_at(&reply->entries[i], n);
            row->version = oip_version_of(context, row->name);
            row->state = unloaded ? "UNAVAILABLE" : "READY"; /* it is compiled on demand */
            row->reason = unloaded ? "unloaded" : "";
        }
    oip_reply(context, &response.base);
}

void oip_repository_index(struct oip_call *call)
{
    oip_await(call, service_list(call->service, reply_index, call));
}

/* Statistics */

static Inference__StatisticDuration *duration(struct oip_call *call, uint64_t count, uint64_t ns)
{
    Inference__StatisticDuration *message =
        oip_new(call, &inference__statistic_duration__descriptor);
    if (message) {
        message->count = count;
        message->ns = ns;
    }
    return message;
}

static void add_statistics(struct oip_call *call, Inference__ModelStatisticsResponse *response,
                           char *name, const struct service_statistics *counts)
{
    Inference__InferStatistics *times = oip_new(call, &inference__infer_statistics__descriptor);
    if (!times || !response->model_stats)
        return;
    times->success = duration(call, counts->successes, counts->success_ns);
    times->fail = duration(call, counts->failures, counts->failure_ns);
    times->queue = duration(call, counts->successes, counts->queue_ns);
    times->compute_input = duration(call, counts->successes, counts->decode_ns);
    times->compute_infer = duration(call, counts->successes, counts->compute_ns);
    times->compute_output = duration(call, counts->successes, counts->encode_ns);
    times->cache_hit = times->cache_miss = duration(call, 0, 0);

    Inference__ModelStatistics *row = response->model_stats[response->n_model_stats++];
    row->name = name;
    row->version = oip_version_of(call, name);
    row->last_inference = counts->last_run_ms;
    row->inference_count = counts->samples;
    row->execution_count = counts->successes;
    row->inference_stats = times;
}

static void reply_statistics(void *context, const struct service_reply *reply)
{
    struct oip_call *call = context;
    if (oip_failed(call, reply))
        return;
    char *name = ((Inference__ModelStatisticsRequest *)call->request)->name;
    Inference__ModelStatisticsResponse response = INFERENCE__MODEL_STATISTICS_RESPONSE__INIT;
    response.model_stats =
        oip_new_list(call, &inference__model_statistics__descriptor, *name ? 1 : count_rows(reply));
    if (*name)
        add_statistics(call, &response, name, reply->statistics);
    for (size_t i = 0; !*name && i < reply->n_entries; i++)
        for (size_t n = 0; n < count_names(&reply->entries[i]); n++)
            add_statistics(call, &response, name_at(&reply->entries[i], n),
                           &reply->entries[i].statistics);
    oip_reply(call, &response.base);
}

void oip_model_statistics(struct oip_call *call)
{
    const Inference__ModelStatisticsRequest *request = call->request;
    if (*request->name)
        oip_describe(call, request->name, request->version, reply_statistics);
    else
        oip_await(call, service_list(call->service, reply_statistics, call));
}

/* Loading and unloading. Triton's client names the model in the second field, KServe's in the
 * first. */

#define MODEL_NAME(request)                                                                        \
    (*(request)->model_name ? (request)->model_name : (request)->repository_name)

static void reply_loaded(void *context, const struct service_reply *reply)
{
    struct oip_call *call = context;
    Inference__RepositoryModelLoadResponse response =
        INFERENCE__REPOSITORY_MODEL_LOAD_RESPONSE__INIT;
    response.model_name = (char *)call->reference;
    response.isloaded = true;
    if (oip_failed(call, reply))
        return;
    if ((response.previous = (char *)reply->previous_id))
        response.has_previous_case =
            INFERENCE__REPOSITORY_MODEL_LOAD_RESPONSE__HAS_PREVIOUS_PREVIOUS;
    if ((response.warning = (char *)reply->signature_change))
        response.has_warning_case = INFERENCE__REPOSITORY_MODEL_LOAD_RESPONSE__HAS_WARNING_WARNING;
    oip_reply(call, &response.base);
}

bool oip_is_file(const char *key)
{
    return strncmp(key, "file:", strlen("file:")) == 0;
}

/* Leaves `*graph` NULL if the request brings none. */
static bool find_graph(const Inference__RepositoryModelLoadRequest *request,
                       const ProtobufCBinaryData **graph, struct service_error *error)
{
    for (size_t i = 0; i < request->n_parameters; i++) {
        const char *key = request->parameters[i]->key;
        const Inference__ModelRepositoryParameter *value = request->parameters[i]->value;
        if (!oip_is_file(key))
            continue;
        if (*graph)
            return OIP_BAD_REQUEST(error, "'%s' is a second file, but a model is one graph", key);
        if (!value || value->parameter_choice_case !=
                          INFERENCE__MODEL_REPOSITORY_PARAMETER__PARAMETER_CHOICE_BYTES_PARAM)
            return OIP_BAD_REQUEST(error, "the parameter '%s' must hold the graph's bytes", key);
        *graph = &value->bytes_param;
    }
    return true;
}

void oip_repository_load(struct oip_call *call)
{
    const Inference__RepositoryModelLoadRequest *request = call->request;
    const ProtobufCBinaryData *graph = NULL;
    call->reference = MODEL_NAME(request);
    if (!find_graph(request, &graph, &call->error))
        oip_finish(call, &call->error);
    else if (!graph)
        oip_await(call, service_load(call->service, call->reference, reply_loaded, call));
    else
        oip_await(call, service_upload(call->service, graph->len ? graph->data : (uint8_t *)"",
                                       graph->len, call->reference, reply_loaded, call));
}

static void reply_unloaded(void *context, const struct service_reply *reply)
{
    struct oip_call *call = context;
    Inference__RepositoryModelUnloadResponse response =
        INFERENCE__REPOSITORY_MODEL_UNLOAD_RESPONSE__INIT;
    response.model_name = (char *)call->reference;
    response.isunloaded = true;
    if (!oip_failed(call, reply))
        oip_reply(call, &response.base);
}

void oip_repository_unload(struct oip_call *call)
{
    call->reference = MODEL_NAME((Inference__RepositoryModelUnloadRequest *)call->request);
    oip_await(call, service_unload(call->service, call->reference, reply_unloaded, call));
}
