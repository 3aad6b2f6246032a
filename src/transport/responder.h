/* Puts arriving requests in sequence. */
#pragma once

#include "transport/qp.h"

/* Returns false to be given the frame's packets one by one. */
bool responder_receive(struct qp *qp, const struct packet *packet, const struct flow *flow);
