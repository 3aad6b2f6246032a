/* The ibv_wr_ calls of an extended QP. */
#pragma once

#include <infiniband/verbs.h>

/* `operations` are the send_ops_flags that the provider has accepted for it. */
void verbs_extend_qp(struct ibv_qp_ex *shell, uint64_t operations);
