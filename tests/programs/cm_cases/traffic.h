/* Checked messages on the QP of an rdma_cm id. */
#ifndef CM_CASES_TRAFFIC_H
#define CM_CASES_TRAFFIC_H

#include <rdma/rdma_cma.h>

/* Gives the id a QP, a buffer and a posted receive. */
void traffic_prepare(struct rdma_cm_id *id);
/* The destination is NULL on a connection. */
void traffic_send(struct rdma_cm_id *id, struct rdma_ud_param *destination, uint64_t seed);
/* Checks the next message, and posts the receive again. */
void traffic_receive(struct rdma_cm_id *id, uint64_t seed);
void traffic_both_ways(struct rdma_cm_id *one, struct rdma_cm_id *other);
struct ibv_qp_attr traffic_query(struct rdma_cm_id *id);

#endif
