/*
 * An adapter goes on acknowledging while its program waits for a processor or sits at a breakpoint.
 * Ours cannot, but a QP on the same host can see why its peer is silent.
 */
#pragma once

#include "link/link.h"

enum peer_silence {
	PEER_IS_SILENT, /* it is gone, or has read our packets and owes no answer */
	PEER_IS_BUSY,	/* it has yet to read or to answer, or we have yet to read its answer */
	PEER_IS_STOPPED,
};

/* `sent` is link_sent_position() after our last request. `*seen` is ours to keep between calls. */
enum peer_silence peer_explain_silence(struct link *link, uint32_t peer_qpn, uint64_t sent,
				       uint64_t *seen);
