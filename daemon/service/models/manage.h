/* What the jobs that look after models share. */
#pragma once

#include "service/scheduling/job.h"

/* Jobs of the service's own, which no queue refuses and no short --timeout ends. Each loads a model
 * and its card, and all but the first compile it. If just that fails, the reply has the model;
 * for a dynamic one, whose shape was a guess, it is then no fault. */
struct service_job *manage_describe(struct service *service, const char *reference,
                                    service_done *done, void *context);
struct service_job *manage_warm(struct service *service, const char *reference, service_done *done,
                                void *context);

/* The snapshot need not be served yet, and must last until `done`. */
struct service_job *manage_try_snapshot(struct service *service, const struct snapshot *snapshot,
                                        bool compiles, service_done *done, void *context);
