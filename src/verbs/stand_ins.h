/*
 * Verbs that older rxe providers lack, or do badly. Those that succeed write the command that a
 * provider would write. They report errors as libibverbs does.
 */
#pragma once

#include <infiniband/verbs.h>

/*
 * Before rdma-core 39 the provider first looks up the peer's MAC address, which we never use. That
 * can block for seconds, and it fails with a stray errno before we can name the cause.
 */
struct ibv_ah *verbs_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int verbs_destroy_ah(struct ibv_ah *ah);

/* The provider has these from rdma-core 36 on. */
struct ibv_mw *verbs_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int verbs_dealloc_mw(struct ibv_mw *mw);

/* The provider has these from rdma-core 34 on. Their shells are private, so we can only refuse. */
struct ibv_cq_ex *verbs_refuse_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
struct ibv_qp *verbs_refuse_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
