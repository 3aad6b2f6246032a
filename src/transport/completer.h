/* A reliable requester's handling of ACKs, NAKs and responses. */
#pragma once

#include "transport/qp.h"

/* Returns false to be given the frame's packets one by one. */
bool completer_receive(struct qp *qp, const struct packet *packet);
