/* What a QP tells the program: completions, events, and the cause of a failure. */
#pragma once

#include "transport/qp.h"

#define CAUSE_SIZE 256
#define ADVICE_SIZE 200

void qp_raise(struct qp *qp, enum ibv_event_type type) COLD;
void qp_report(struct qp *qp, enum counter counter, const char *advice, const char *format, ...)
	PRINTF(4) COLD;
/* Returns false if the CQ has failed. `event` is the enum qp_want that names this CQ. */
bool qp_complete(struct qp *qp, struct cq *cq, uint32_t event, struct completion *completion,
		 bool solicited);
/* The same, though hostile timing would hold it back. */
bool qp_complete_now(struct qp *qp, struct cq *cq, uint32_t event, struct completion *completion,
		     bool solicited);
