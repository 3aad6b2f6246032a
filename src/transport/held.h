/*
 * What hostile timing holds back of a QP's work: bytes that have yet to land, and completions that
 * have yet to show. timing.h decides what is held, and until when.
 */
#pragma once

#include "base/intervals.h"
#include "base/list.h"
#include "transport/qp.h"

enum queue_side {
	SEND_SIDE, /* the QP's own requests, and the responses to its READs */
	RECEIVE_SIDE,
	SIDES,
};

enum landing_order {
	LAND_IN_ORDER,
	LAND_TAIL_FIRST,
	LAND_ENDS_FIRST,
	LAND_NOTHING_YET, /* for a WRITE that later ones may overtake */
};

struct held {
	struct held_side {
		struct list completions;
		uint64_t completion_delay;
		enum landing_order order; /* of the message that is arriving */
		uint64_t landing_delay;
		bool has_stores;
	} sides[SIDES];

	/* The request that was prepared last waits until then, unless it is 0. */
	uint64_t request_due;
	/* Send queue indexes, before which requests have waited already, and complete late. */
	uint32_t waited_end, late_end;

	struct span withheld; /* of the payload of the packet that is being executed */
	enum queue_side withheld_side;
	struct list stores;
	size_t stored;
	uint64_t stores_due; /* 0 until their message has ended */
	bool relaxed;	     /* all of them may be overtaken */
	bool owes_ack;	     /* once they have landed */
};

/* Gives the QP a `held`, unless it has one. Returns NULL without memory. */
struct held *held_begin(struct qp *qp);
/* The rest need one. This lets everything go, and takes it away. */
void held_end(struct qp *qp);
bool held_is_empty(const struct held *held);
/* 0 if nothing is due. */
uint64_t held_deadline(const struct held *held) COLD;

/* As placement_store(), but keeps back what `withheld` says. */
int held_store(struct qp *qp, uint32_t key, void *address, const void *from, uint32_t length) COLD;
/* Forgets the ACK that is owed. */
void held_land(struct qp *qp) COLD;

/* Returns false if the completion is for the CQ at once. */
bool held_take_completion(struct qp *qp, enum queue_side side, struct completion completion,
			  bool solicited) COLD;
/* Lets go of what is due by then. Returns false if a CQ has lost a completion. */
bool held_complete(struct qp *qp, uint64_t until) COLD;
/* Before an error or an event which tells the program that earlier work has ended. */
void held_flush(struct qp *qp) COLD;
