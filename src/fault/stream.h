/* Names each QP's stream of faults in a way that holds from run to run, as QP numbers do not. */
#pragma once

#include "device/state.h"

/* A process's. Zeroed, it has named none. */
struct fault_streams {
	uint64_t process;
	uint32_t qps;
};

/* By its program, arguments and rank. Call it once for each `salt`, such as a device's index. */
uint64_t fault_name_process(struct state *state, unsigned int salt);
/* For the process's next QP. The caller serialises its calls. */
uint32_t fault_stream_next(struct fault_streams *streams, struct state *state, unsigned int device);
