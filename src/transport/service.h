/* What sets the transport services apart. The code asks for a trait, never for a QP's type. */
#pragma once

#include <infiniband/verbs.h>

#include "base/util.h"

struct service_traits {
	uint8_t opcode_prefix; /* enum service */
	uint8_t index;	       /* in tables that have a column for each service */
	bool reliable;	       /* packets are acknowledged, and sent again */
	bool connected;	       /* to one peer, with PSNs in sequence; otherwise datagrams */
	bool one_destination;  /* so a work request names neither an address nor an SRQ */
	bool responds;	       /* false for an XRC initiator */
	bool selects_srq;      /* an XRC target, which sends no requests */
	uint32_t ignored;      /* attributes of RC that ibv_modify_qp drops, as Linux does */
	uint32_t requests;     /* a bit for each enum ibv_wr_opcode that it has */
};

#define SERVICES 3

/* Returns NULL for a type that we lack. */
const struct service_traits *service_find(enum ibv_qp_type type);
