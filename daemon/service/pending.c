/* Calls that are declared but not yet written. Each says so. */
#include "service/service.h"

static struct service_job *refuse(struct service *service, const char *reference,
                                  service_done *done, void *context)
{
    (void)service, (void)reference;
    struct service_error error;
    service_fail(&error, SERVICE_INTERNAL, "unimplemented", "this call is not yet written");
    done(context, &(struct service_reply){.error = &error});
    return NULL;
}

struct service_job *service_list_names(struct service *service, const char *name,
                                       service_done *done, void *context)
{
    return refuse(service, name, done, context);
}

struct service_job *service_open_graph(struct service *service, const char *reference,
                                       service_done *done, void *context)
{
    return refuse(service, reference, done, context);
}

struct service_job *service_unload(struct service *service, const char *reference,
                                   service_done *done, void *context)
{
    return refuse(service, reference, done, context);
}

struct service_job *service_load(struct service *service, const char *reference, service_done *done,
                                 void *context)
{
    return refuse(service, reference, done, context);
}

struct service_job *service_set_card(struct service *service, const char *reference,
                                     const char *json, size_t size, service_done *done,
                                     void *context)
{
    (void)json, (void)size;
    return refuse(service, reference, done, context);
}

void service_count_run(struct service *service, const struct service_subject *subject, int status,
                       uint64_t ns)
{
    (void)service, (void)subject, (void)status, (void)ns;
}

struct service_subject service_identify(struct service *service, const char *reference)
{
    (void)service, (void)reference;
    return (struct service_subject){0};
}
