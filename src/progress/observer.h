/* Turns the transport's events into asynchronous events, and its failures into messages. */
#pragma once

#include "transport/qp.h"

extern const struct transport_observer lane_observer;
