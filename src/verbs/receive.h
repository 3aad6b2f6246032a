/* ibv_post_recv() and ibv_post_srq_recv(). */
#pragma once

#include <infiniband/verbs.h>

int verbs_post_recv(struct ibv_qp *shell, struct ibv_recv_wr *list, struct ibv_recv_wr **bad);
int verbs_post_srq_recv(struct ibv_srq *shell, struct ibv_recv_wr *list, struct ibv_recv_wr **bad);
