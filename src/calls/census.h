/* A process's part in the census that a sweep takes; see device/census.h. */
#pragma once

#include "fault/match.h"
#include "objects/qp.h"

bool census_is_on(void);
/* The rest do nothing unless it is. */
void census_count_call(const struct fault_call *call);
/* Before the QP's messages are counted. */
void census_add_qp(struct qp_object *qp);
void census_count_sent(const struct qp *qp);
void census_count_received(uint32_t qpn);
