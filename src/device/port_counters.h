/* The standard port counters, which performance MADs and sysfs' counters/ report. */
#pragma once

#include "device/state.h"

enum port_counter {
	PORT_SYMBOL_ERRORS,
	PORT_LINK_ERROR_RECOVERY,
	PORT_LINK_DOWNED,
	PORT_RCV_ERRORS,
	PORT_RCV_REMOTE_PHYSICAL_ERRORS,
	PORT_RCV_SWITCH_RELAY_ERRORS,
	PORT_XMIT_DISCARDS,
	PORT_XMIT_CONSTRAINT_ERRORS,
	PORT_RCV_CONSTRAINT_ERRORS,
	PORT_LOCAL_LINK_INTEGRITY_ERRORS,
	PORT_EXCESSIVE_BUFFER_OVERRUNS,
	PORT_VL15_DROPPED,
	PORT_XMIT_DATA,
	PORT_RCV_DATA,
	PORT_XMIT_PACKETS,
	PORT_RCV_PACKETS,
	PORT_XMIT_WAIT,
	PORT_UNICAST_XMIT_PACKETS,
	PORT_UNICAST_RCV_PACKETS,
	PORT_MULTICAST_XMIT_PACKETS,
	PORT_MULTICAST_RCV_PACKETS,
	PORT_COUNTERS,
};

struct port_counter_info {
	const char *file;
	unsigned int bits; /* of its widest form */
};

/* The totals at the last reset, which leaves hw_counters alone. */
struct port_baseline {
	uint64_t totals[PORT_COUNTERS];
};

extern const struct port_counter_info port_counter_infos[PORT_COUNTERS];

/* The count since the last reset, held at the most that `bits` bits can show. */
uint64_t port_counter_read(const struct counters *counters, const struct port_baseline *baseline,
			   enum port_counter counter, unsigned int bits);
void port_counter_reset(const struct counters *counters, struct port_baseline *baseline,
			enum port_counter counter);
