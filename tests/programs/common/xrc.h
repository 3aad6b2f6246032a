/* XRC objects. Both kinds of endpoint take RC's attributes, and ignore those that they lack. */
#ifndef TESTS_XRC_H
#define TESTS_XRC_H

#include "endpoint.h"

/* Returns NULL if it is refused. */
struct ibv_xrcd *xrcd_try_open(struct ibv_context *context, int fd, int flags);
struct ibv_xrcd *xrcd_private(struct ibv_context *context);
struct ibv_srq *xrc_srq_create(struct ibv_pd *pd, struct ibv_xrcd *xrcd, struct ibv_cq *cq);
uint32_t xrc_srq_number(struct ibv_srq *srq);
struct endpoint *xrc_initiator_create(struct adapter *adapter, bool extended);
struct endpoint *xrc_target_create(struct adapter *adapter, struct ibv_xrcd *xrcd);
/* Returns NULL if it is refused. */
struct ibv_qp *xrc_target_try_open(struct ibv_xrcd *xrcd, uint32_t qpn);
void xrc_receive(struct ibv_srq *srq, uint64_t id, struct ibv_sge sge);

#endif
