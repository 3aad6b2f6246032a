/* The states of a QP and the asynchronous events, as messages and the trace spell them. */
#pragma once

#include <infiniband/verbs.h>

const char *qp_state_name(enum ibv_qp_state state);
const char *async_event_name(enum ibv_event_type type);
