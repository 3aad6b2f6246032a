/* Polling a CQ, the classic way and the extended one, and arming it. */
#pragma once

#include <infiniband/verbs.h>

int verbs_poll_cq(struct ibv_cq *shell, int most, struct ibv_wc *completions);
int verbs_req_notify_cq(struct ibv_cq *shell, int solicited_only);
void verbs_extend_cq(struct ibv_cq_ex *shell);
