/* The methods of inference.GRPCInferenceService, which /v2 serves too. */
#pragma once

#include "oip/call.h"
#include "proto/inference.pb-c.h"

oip_method oip_server_live, oip_server_ready, oip_server_metadata;
oip_method oip_model_ready, oip_model_metadata, oip_model_config, oip_model_statistics;
oip_method oip_model_infer;
oip_method oip_repository_index, oip_repository_load, oip_repository_unload;

/* Whether a parameter of a load brings a graph. The rest of its key means nothing here. */
bool oip_is_file(const char *key);

/* A name has one version at a time. The check is of the call's `reference`; "" passes. */
char *oip_version_of(struct oip_call *call, const char *name);
bool oip_check_version(struct oip_call *call, const char *version, struct service_error *error);

/* service_describe for a name and a version, with the call as its context. */
void oip_describe(struct oip_call *call, const char *name, const char *version, service_done *done);
