/* Polling a CQ, the classic way and the extended one, and arming it. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

struct context;

int verbs_poll_cq(struct ibv_cq *shell, int most, struct ibv_wc *completions);
int verbs_req_notify_cq(struct ibv_cq *shell, int solicited_only);
void verbs_extend_cq(struct ibv_cq_ex *shell);

/* An adapter's habits are in other functions, so that they cost nothing without one. */
bool verbs_polling_has_habits(const struct context *context);
int verbs_poll_cq_with_habits(struct ibv_cq *shell, int most, struct ibv_wc *completions);
