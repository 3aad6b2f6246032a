#include "daemon/gsi.h"

#include "base/random.h"
#include "daemon/channels.h"
#include "daemon/neighbours.h"
#include "daemon/routes.h"
#include "fault/match.h"
#include "mgmt/cm_connect.h"
#include "mgmt/cm_id.h"
#include "mgmt/cm_receive.h"

static struct gsi *gsi_of(struct cm *cm)
{
	return container_of(cm, struct gsi, cm);
}

static void on_cm_send(struct cm *cm, unsigned int device, const struct flow *flow,
		       const uint8_t mad[MAD_SIZE])
{
	if (!cm->state->hosts[cm->state->devices[device].host].off)
		qp1_link_send(gsi_of(cm)->link, device, flow, GSI_QPN, mad);
}

static int on_cm_route(struct cm *cm, struct cm_route *route)
{
	return routes_find(gsi_of(cm)->state, gsi_of(cm)->netifs, route);
}

static int on_cm_neighbour(struct cm *cm, unsigned int device, const struct flow *flow)
{
	return neighbours_find(&cm->state->devices[device], &flow->sgid, &flow->dgid);
}

static void on_cm_adopt_address(struct cm *cm, const union ibv_gid *address)
{
	devices_adopt_address(gsi_of(cm)->devices, address);
}

static bool on_cm_has_address(struct cm *cm, const union ibv_gid *address)
{
	const struct netifs *netifs = gsi_of(cm)->netifs;

	for (size_t i = 0; i < netifs->address_count; i++)
		if (gid_equal(&netifs->addresses[i].gid, address))
			return true;
	return false;
}

static enum connection_fault on_cm_step(struct cm *cm, enum connection_step step,
					unsigned int device, const union ibv_gid *peer)
{
	struct state *state = gsi_of(cm)->state;
	const struct fault_rule *rule = fault_for_step(state->faults, step, device, peer);

	state->devices[device].connection_steps[step]++;
	if (rule && rule->value == CONNECTION_REMOVE)
		gsi_of(cm)->to_unplug |= (device_set)1 << device;
	return rule ? rule->value : CONNECTION_UNHARMED;
}

static const struct cm_ops cm_ops = { on_cm_send,      on_cm_route,	    channel_set_readable,
				      on_cm_neighbour, on_cm_adopt_address, on_cm_has_address,
				      on_cm_step };

static bool on_mad(void *context, unsigned int device, const struct flow *flow, uint32_t source_qpn,
		   uint8_t mad[MAD_SIZE])
{
	struct flow back = { .sgid = flow->dgid,
			     .dgid = flow->sgid,
			     .hop_limit = DEFAULT_HOP_LIMIT,
			     .source_port = flow_label_to_port(flow->source_port & 0x3fff) };
	struct gsi *gsi = context;

	if (mad_decode_header(mad).class != MAD_CLASS_PERFORMANCE)
		return early_hold(&gsi->early, gsi->now, device, flow, mad) ||
		       cm_receive(&gsi->cm, device, flow, mad);
	if (!port_stats_answer_mad(gsi->stats, device, mad, false))
		return false;
	qp1_link_send(gsi->link, device, &back, source_qpn, mad);
	return true;
}

void gsi_init(struct gsi *gsi, struct state *state, struct qp1_link *link, struct netifs *netifs,
	      struct port_stats *stats, struct devices *devices)
{
	gsi->state = state;
	gsi->link = link;
	gsi->netifs = netifs;
	gsi->stats = stats;
	gsi->devices = devices;
	cm_init(&gsi->cm, &cm_ops, state, random_u64());
	early_init(&gsi->early, &gsi->cm);
	qp1_link_set_receiver(link, on_mad, gsi);
}

void gsi_set_time(struct gsi *gsi, uint64_t now)
{
	gsi->now = gsi->cm.now = now;
}

void gsi_run(struct gsi *gsi)
{
	for (unsigned int index = 0; gsi->to_unplug; index++, gsi->to_unplug >>= 1)
		if (gsi->to_unplug & 1)
			devices_unplug(gsi->devices, index);
	cm_expire(&gsi->cm);
	early_release(&gsi->early, gsi->now);
}

uint64_t gsi_deadline(const struct gsi *gsi)
{
	if (gsi->to_unplug)
		return gsi->now;
	return min_u64(cm_deadline(&gsi->cm), early_deadline(&gsi->early));
}
