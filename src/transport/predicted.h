/*
 * Header prediction: a short way for a SEND or WRITE of one packet that arrives in order, and for
 * its ACK. It serves RC QPs, while the transport's time need not be exact.
 *
 * Each function that returns false has changed nothing that the general way will not change too,
 * so that way alone deals with whatever is unusual or wrong.
 */
#pragma once

#include "transport/wqe.h"

/* The next request, which must exist, if it is of one packet and may leave now. Otherwise NULL. */
struct send_wqe *predicted_request(const struct qp *qp);
/* `opcode` is that request's: IBV_WR_SEND or IBV_WR_RDMA_WRITE. */
bool predicted_build(const struct qp *qp, struct send_wqe *wqe, uint8_t opcode,
		     struct packet *packet);
void predicted_commit(struct qp *qp, struct send_wqe *wqe, uint8_t opcode);

/* Whether the QP takes packets from there, and they carry no congestion mark. */
bool predicted_accepts(const struct qp *qp, const struct flow *flow);
/* Needs qp_can_receive(). After a request, one of the next two must follow. */
bool predicted_receive(struct qp *qp, const struct packet *packet, uint32_t wire_size);
void predicted_build_ack(const struct qp *qp, struct packet *ack);
/* Leaves the ACK to responses.h. */
void predicted_defer_ack(struct qp *qp);
