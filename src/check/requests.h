/*
 * Follows send requests from their posting to the poll that covers them, for the checks of their
 * buffers, their order and their queue. All but the first two need the watch's lock.
 */
#pragma once

#include "check/watch.h"

struct heard requests_heard(const struct qp_watch *watch);
/* "a SEND (wr_id 0x7, 64 bytes)" */
struct request_name {
	char text[96];
} request_name(const struct request *request);

/* `own` is the program's request, or NULL. `heard` is from before the posting. */
void requests_add(struct qp_watch *watch, const struct send_wqe *wqe, const struct ibv_send_wr *own,
		  struct heard heard, const struct stack *posted);
void requests_note_refusal(struct qp_watch *watch);
void requests_note_completion(struct qp_watch *watch, uint64_t wr_id);
/* `polled_to` is the consumer's index in the receive CQ. */
void requests_note_receive(struct qp_watch *watch, uint32_t polled_to);
/* The QP has failed, or is reset or destroyed. */
void requests_forget(struct qp_watch *watch);
/* Whether the program has no sign yet that the adapter is done with it. */
bool request_is_in_flight(const struct qp_watch *watch, const struct request *request);
