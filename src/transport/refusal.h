/* What follows when a responder cannot carry out a request. */
#pragma once

#include "transport/memory.h"

struct refusal {
	uint8_t syndrome;
	bool takes_receive;	   /* if the message has none yet and one is posted */
	enum ibv_wc_status status; /* for the receive that the message has, if any */
	struct failure failure;	   /* with no cause if `access` and `error` say it */
	struct access access;
	int error;
};

/* Counts it, answers it, and fails the QP unless it is a passing trouble. */
void refusal_apply(struct qp *qp, const struct packet *packet, const struct refusal *refusal) COLD;
enum counter refusal_counter(enum key_verdict verdict, bool reading);
