#include "device/port_counters.h"

const struct port_counter_info port_counter_infos[PORT_COUNTERS] = {
	{ "symbol_error", 16 },
	{ "link_error_recovery", 8 },
	{ "link_downed", 8 },
	{ "port_rcv_errors", 16 },
	{ "port_rcv_remote_physical_errors", 16 },
	{ "port_rcv_switch_relay_errors", 16 },
	{ "port_xmit_discards", 16 },
	{ "port_xmit_constraint_errors", 8 },
	{ "port_rcv_constraint_errors", 8 },
	{ "local_link_integrity_errors", 4 },
	{ "excessive_buffer_overrun_errors", 4 },
	{ "VL15_dropped", 16 },
	{ "port_xmit_data", 64 },
	{ "port_rcv_data", 64 },
	{ "port_xmit_packets", 64 },
	{ "port_rcv_packets", 64 },
	{ "port_xmit_wait", 32 },
	{ "unicast_xmit_packets", 64 },
	{ "unicast_rcv_packets", 64 },
	{ "multicast_xmit_packets", 64 },
	{ "multicast_rcv_packets", 64 },
};

/* What software has no source for, such as a symbol error, stays zero. */
static uint64_t total(const struct counters *counters, enum port_counter counter)
{
	const uint64_t *cells = counters->cells;
	uint64_t multicast_sent = min_u64(cells[COUNTER_MULTICAST_TX_PKTS], cells[COUNTER_TX_PKTS]);
	uint64_t multicast_received =
		min_u64(cells[COUNTER_MULTICAST_RX_PKTS], cells[COUNTER_RX_PKTS]);
	const uint64_t totals[PORT_COUNTERS] = {
		[PORT_LINK_DOWNED] = cells[COUNTER_LINK_DOWNED],
		[PORT_RCV_ERRORS] = cells[COUNTER_RX_ROCE_ERRORS],
		[PORT_XMIT_DISCARDS] = cells[COUNTER_TX_ROCE_DISCARDS],
		[PORT_XMIT_CONSTRAINT_ERRORS] = cells[COUNTER_TX_ROCE_ERRORS],
		[PORT_RCV_CONSTRAINT_ERRORS] = cells[COUNTER_RX_ROCE_DISCARDS],
		[PORT_XMIT_DATA] = cells[COUNTER_TX_BYTES] / 4,
		[PORT_RCV_DATA] = cells[COUNTER_RX_BYTES] / 4,
		[PORT_XMIT_PACKETS] = cells[COUNTER_TX_PKTS],
		[PORT_RCV_PACKETS] = cells[COUNTER_RX_PKTS],
		[PORT_UNICAST_XMIT_PACKETS] = cells[COUNTER_TX_PKTS] - multicast_sent,
		[PORT_UNICAST_RCV_PACKETS] = cells[COUNTER_RX_PKTS] - multicast_received,
		[PORT_MULTICAST_XMIT_PACKETS] = multicast_sent,
		[PORT_MULTICAST_RCV_PACKETS] = multicast_received,
	};

	return totals[counter];
}

uint64_t port_counter_read(const struct counters *counters, const struct port_baseline *baseline,
			   enum port_counter counter, unsigned int bits)
{
	uint64_t now = total(counters, counter);

	return min_u64(now - min_u64(now, baseline->totals[counter]), UINT64_MAX >> (64 - bits));
}

void port_counter_reset(const struct counters *counters, struct port_baseline *baseline,
			enum port_counter counter)
{
	baseline->totals[counter] = total(counters, counter);
}
