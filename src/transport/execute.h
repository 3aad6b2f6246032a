/* Carries out the requests that arrive in sequence. */
#pragma once

#include "transport/refusal.h"

/* Counts nothing if it returns false, so the packet can be offered again. */
bool execute_request(struct qp *qp, const struct packet *packet, const struct flow *flow,
		     struct refusal *refusal);
