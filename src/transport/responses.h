/*
 * What a responder sends. Responses leave in PSN order, and an ACK or NAK after them: one that
 * overtook a response would tell the requester that the response was lost.
 */
#pragma once

#include "transport/qp.h"

/* For the caller: it sends responses while these give any, and then the notices. */

/* How many packets the rate allows of the next response; 0 if none is due. */
uint32_t responses_next(struct qp *qp);
/* Builds a frame of up to `room` packets. Returns false if that failed the QP instead. */
bool responses_build(struct qp *qp, struct outgoing *out, uint32_t room);
/* `error` is -EFAULT if the payload could not be read. */
void responses_commit(struct qp *qp, const struct outgoing *out, int error);
/* Whether a CNP, ACK or NAK is due. These hold the peer up, so the rate does not delay them. */
bool responses_notice_due(const struct qp *qp);
void responses_take_notice(struct qp *qp, struct packet *packet);
/* Whether the notice is a plain ACK, which can wait a moment. */
bool responses_notice_is_ack(const struct qp *qp);

/* For the transport. */
struct response *responses_add(struct qp *qp, const struct packet *packet);
bool responses_full(const struct qp *qp);
/* The READ or atomic accepted last, or NULL. */
const struct response *responses_latest(const struct qp *qp);
void responses_repeat(struct qp *qp, const struct packet *packet) COLD;
void responses_acknowledge(struct qp *qp, uint8_t syndrome, uint32_t psn);
void responses_drop(struct qp *qp);
