/* What a rule can do to an rdma_cm connection, and at which steps. */
#pragma once

#include "base/util.h"

/* The first two are a program's calls; the others, the first arrival of a message. */
enum connection_step {
	STEP_ADDRESS,
	STEP_ROUTE,
	STEP_REQUEST,
	STEP_REPLY,
	STEP_READY,
	STEP_DISCONNECT,
	CONNECTION_STEPS
};

enum connection_fault {
	CONNECTION_UNHARMED,
	CONNECTION_REJECT,
	CONNECTION_SILENCE,
	CONNECTION_DISCONNECT,
	CONNECTION_REMOVE, /* the device that takes the step */
	CONNECTION_FAULTS
};

extern const char *const connection_step_names[CONNECTION_STEPS];
extern const char *const connection_fault_names[CONNECTION_FAULTS];

bool connection_fault_suits(enum connection_fault fault, enum connection_step step);
