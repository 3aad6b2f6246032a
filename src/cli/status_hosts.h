/* The hosts of a cluster, as `uroce status` shows them. */
#pragma once

#include "cli/status_model.h"
#include "report/json.h"

void status_print_hosts(FILE *out, const struct status *status);
json_t *status_hosts_json(const struct status *status);
