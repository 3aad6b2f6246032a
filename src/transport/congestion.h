/* How fast one QP may send: a window that loss shrinks, and a rate that CNPs cut, after DCQCN. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

#define MAX_CONGESTION_WINDOW (1U << 21) /* packets; well inside half the PSN space */

struct congestion {
	uint32_t window;	/* packets in flight */
	uint32_t threshold;	/* below which the window doubles each round trip */
	uint32_t window_credit; /* towards the next increase */

	double rate, target;  /* bytes a nanosecond; a rate of 0 is unlimited */
	double ceiling;	      /* the rate that the program allows, or 0 */
	uint32_t burst;	      /* bytes that may leave back to back under it; 0 for the default */
	double alpha;	      /* how congested the path has been of late, 0 to 1 */
	uint32_t quiet_steps; /* of recovery since the last cut */
	uint64_t last_cut, last_step;
	uint64_t next_send;    /* by the rate */
	uint64_t paused_until; /* by the rate or by a queue on the path; 0 once that has passed */

	/* What the QP has been sending, which the first cut starts from. */
	uint64_t meter_start, meter_bytes;
	double metered_rate;
};

/* A ring within the host loses nothing, so a QP starts with no limit unless it is on the wire. */
void congestion_init(struct congestion *congestion);
/* The same for a new path. It keeps the program's limit. */
void congestion_restart(struct congestion *congestion);
/* 0 lifts the limit. */
void congestion_limit_rate(struct congestion *congestion, uint32_t kilobits_per_second);
void congestion_start_slowly(struct congestion *congestion);
void congestion_on_ack(struct congestion *congestion, uint32_t packets, uint32_t in_flight);
/* `round_trip` is 0 if it is not known. */
void congestion_on_loss(struct congestion *congestion, uint32_t in_flight, uint64_t round_trip);
/* A round trip has taken a good part of the ACK timeout. */
void congestion_on_delay(struct congestion *congestion, uint32_t in_flight);
/* No ACK has come for a while, so nothing more should leave until one does. */
void congestion_on_silence(struct congestion *congestion, uint32_t in_flight);
void congestion_on_timeout(struct congestion *congestion);
/* Forgets the limits that fault rules that are now gone may have caused. */
void congestion_resume(struct congestion *congestion, bool on_wire);
void congestion_on_cnp(struct congestion *congestion, uint64_t now);
/* Returns whether the QP must now pause. */
bool congestion_on_send(struct congestion *congestion, uint64_t now, uint32_t bytes);
/* How many packets may leave now, back to back. */
uint32_t congestion_allowance(struct congestion *congestion, uint64_t now, uint32_t mtu);
