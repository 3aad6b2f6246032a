/*
 * The check `pair-mismatch`. A peer on this host shows its attributes. One across the wire gives
 * itself away by its packets, and the transport notes that.
 */
#pragma once

#include "check/watch.h"

/* These need the watch's lock. The first is sound only while the QP has sent nothing. */
void pairs_compare(struct qp_watch *watch);
void pairs_check_symptoms(struct qp_watch *watch);
