#include "device/connection_fault.h"

const char *const connection_step_names[CONNECTION_STEPS] = { "address", "route", "request",
							      "reply",	 "ready", "disconnect" };
const char *const connection_fault_names[CONNECTION_FAULTS] = { NULL, "reject", "silence",
								"disconnect", "remove" };

bool connection_fault_suits(enum connection_fault fault, enum connection_step step)
{
	if (fault == CONNECTION_REJECT)
		return step == STEP_REQUEST || step == STEP_REPLY;
	return fault != CONNECTION_DISCONNECT || (step >= STEP_REQUEST && step <= STEP_READY);
}
