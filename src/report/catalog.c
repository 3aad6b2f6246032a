#include "report/catalog.h"

#include "base/text.h"

#define ROW(name, group, kind, meaning, advice)                      \
	{                                                            \
		name, meaning, advice, GROUP_##group, KIND_##kind, 0 \
	}
#define BAD_CABLE "The signal is poor. Reseat or replace the cable and its transceivers."
#define BAD_PARTITION "A P_Key is not in the port's table. Check the partitions at both ends."
#define LOSSY_FABRIC "The fabric loses packets. Check flow control and ECN on the switches."

/* clang-format off */
static const struct counter_info standard[] = {
	ROW("port_xmit_data", PORT, BYTES, "Data sent, in units of four octets.", ""),
	ROW("port_rcv_data", PORT, BYTES, "Data received, in units of four octets.", ""),
	ROW("port_xmit_packets", PORT, PACKETS, "Packets sent.", ""),
	ROW("port_rcv_packets", PORT, PACKETS, "Packets received.", ""),
	ROW("unicast_xmit_packets", PORT, PACKETS, "Packets sent to one port.", ""),
	ROW("unicast_rcv_packets", PORT, PACKETS, "Packets received that were for this port alone.", ""),
	ROW("multicast_xmit_packets", PORT, PACKETS, "Packets sent to a multicast group.", ""),
	ROW("multicast_rcv_packets", PORT, PACKETS, "Packets received for a multicast group.", ""),
	ROW("port_rcv_errors", PORT, ERROR, "Packets that arrived damaged.",
	    "Something on the path changes packets. Check the cable, and that nothing translates addresses."),
	ROW("port_xmit_discards", PORT, ERROR, "Packets dropped before they were sent.",
	    "The port is down or congested, or the packet exceeds the MTU. Check the port's state and MTU."),
	ROW("port_xmit_constraint_errors", PORT, ERROR, "Packets that the port was not allowed to send.", BAD_PARTITION),
	ROW("port_rcv_constraint_errors", PORT, ERROR, "Packets that the port was not allowed to accept.", BAD_PARTITION),
	ROW("port_rcv_remote_physical_errors", PORT, ERROR, "Packets that an earlier hop had marked as bad.",
	    "A link further up the path damages packets. Look for symbol errors on the switches."),
	ROW("port_rcv_switch_relay_errors", PORT, ERROR, "Packets that could not be forwarded.",
	    "The destination has no route. Check the subnet manager's routing."),
	ROW("port_xmit_wait", CONGESTION, EVENTS, "Ticks in which the port had data but could not send.",
	    "The next hop grants too few credits. Look for a slow receiver or an oversubscribed link."),
	ROW("symbol_error", PORT, ERROR, "Minor errors on the physical lanes.", BAD_CABLE),
	ROW("link_error_recovery", PORT, ERROR, "Times that the link retrained and stayed up.", BAD_CABLE),
	ROW("local_link_integrity_errors", PORT, ERROR, "Times that physical errors passed their threshold.", BAD_CABLE),
	ROW("excessive_buffer_overrun_errors", PORT, ERROR, "Runs of flow-control periods with a receive overrun.",
	    "The neighbour sends more than its credits allow. Check that both ends agree on MTU and virtual lanes."),
	ROW("VL15_dropped", PORT, ERROR, "Subnet-management packets dropped for lack of buffers.",
	    "Management traffic comes in bursts. Harmless in small numbers; otherwise slow the sweeps."),
};

static const struct counter_info foreign[] = {
	ROW("ack_deferred", REQUESTER, EVENTS, "rxe: responses that were left to a background task.", ""),
	ROW("roce_adp_retrans", REQUESTER, ERROR, "mlx5: retransmissions ahead of the ACK timeout.", LOSSY_FABRIC),
	ROW("roce_adp_retrans_to", REQUESTER, ERROR, "mlx5: timeouts reached in spite of adaptive retransmission.", LOSSY_FABRIC),
	ROW("roce_slow_restart", CONGESTION, EVENTS, "mlx5: times that a QP restarted slowly after a loss.", LOSSY_FABRIC),
	ROW("rx_dct_connect", RESPONDER, EVENTS, "mlx5: connection requests for dynamically connected targets.", ""),
};
/* clang-format on */

unsigned int catalog_size(void)
{
	return counter_name_count + ARRAY_SIZE(standard) + ARRAY_SIZE(foreign);
}

enum catalog_part catalog_part_at(unsigned int index)
{
	if (index < counter_name_count)
		return CATALOG_OWN;
	return index - counter_name_count < ARRAY_SIZE(standard) ? CATALOG_STANDARD
								 : CATALOG_FOREIGN;
}

struct counter_name catalog_at(unsigned int index)
{
	const struct counter_info *info;

	if (index < counter_name_count)
		return counter_name_at(index);
	index -= counter_name_count;
	info = index < ARRAY_SIZE(standard) ? &standard[index]
					    : &foreign[index - ARRAY_SIZE(standard)];
	return (struct counter_name){ info->name, info };
}

const struct counter_info *catalog_find(const char *name)
{
	for (unsigned int i = 0; i < catalog_size(); i++)
		if (!strcmp(catalog_at(i).name, name))
			return catalog_at(i).info;
	return NULL;
}

const char *catalog_nearest(const char *name)
{
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	for (unsigned int i = 0; i < catalog_size(); i++) {
		const char *known = catalog_at(i).name;
		size_t distance = text_edit_distance(name, known);

		if (distance < least && (distance <= 3 || strcasestr(known, name))) {
			least = distance;
			nearest = known;
		}
	}
	return nearest;
}

unsigned int catalog_group(const struct counter_info *info)
{
	return info ? info->group : GROUP_OTHER;
}

const char *catalog_group_name(unsigned int group)
{
	return group < COUNTER_GROUPS ? counter_group_names[group] : "other";
}

unsigned int catalog_scale(const struct counter_info *info)
{
	return info == &standard[0] || info == &standard[1] ? 4 : 1;
}

bool catalog_is_trouble(const char *name, const struct counter_info *info)
{
	static const char *const words[] = {
		"err", "drop", "discard", "fail", "timeout", "retrans"
	};

	if (info)
		return info->kind == KIND_ERROR ||
		       (info->group == GROUP_CONGESTION && *info->advice);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasestr(name, words[i]))
			return true;
	return false;
}
