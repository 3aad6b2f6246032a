/* The daemon's own lane, over which QP1 sends and receives. */
#pragma once

#include "daemon/lanes.h"
#include "daemon/loop.h"

/* Takes a MAD for QP1 from the QP `source_qpn`. Returns false if it discards it. */
typedef bool mad_receiver(void *context, unsigned int device, const struct flow *flow,
			  uint32_t source_qpn, uint8_t mad[MAD_SIZE]);

struct qp1_link {
	struct loop *loop;
	struct state *state;
	const struct lanes *lanes;
	mad_receiver *receive;
	void *context;
	struct peer_source peers;
	struct watch wake;
	uint32_t psn;
	struct link link;
};

/* `qp1` must be zeroed. */
int qp1_link_open(struct qp1_link *qp1, struct loop *loop, struct state *state, struct lanes *lanes,
		  struct reason *reason);
void qp1_link_set_receiver(struct qp1_link *qp1, mad_receiver *receive, void *context);
void qp1_link_send(struct qp1_link *qp1, unsigned int device, const struct flow *flow, uint32_t qpn,
		   const uint8_t mad[MAD_SIZE]);
/* Receives from a socket of port 4791. `drops_counted` tracks its overflows, or is NULL. */
void qp1_link_read_socket(struct qp1_link *qp1, int socket, uint32_t *drops_counted);
/* Receives from the inbox, and asks senders to wake the loop. Call before each wait. */
void qp1_link_run(struct qp1_link *qp1);
uint64_t qp1_link_deadline(const struct qp1_link *qp1);
/* Frees what was kept for lanes that are idle or gone. */
void qp1_link_sweep(struct qp1_link *qp1);
