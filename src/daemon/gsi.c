/* QP1, on the daemon's own lane: the connection manager's and the performance agent's way out. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/random.h"
#include "daemon/internal.h"
#include "link/sockets.h"
#include "mgmt/pma.h"

#define ROUNDS_PER_RUN 16

static struct daemon *daemon_of_cm(struct cm *cm)
{
	return container_of(cm, struct daemon, cm);
}

static struct daemon *daemon_of_link(struct link *link)
{
	return container_of(link, struct daemon, link);
}

/* The member follows from the flow, as it does for the QP that the flow belongs to. */
static void send_mad(struct daemon *daemon, unsigned int index, const struct flow *flow,
		     uint32_t qpn, const uint8_t mad[MAD_SIZE])
{
	const struct device *device = &daemon->state->devices[index];
	struct path path = {
		.flow = *flow, .device = index, .affinity = bond_hash(device, flow), .socket = -1
	};
	struct packet packet = { .opcode = SERVICE_UD | OP_SEND_ONLY,
				 .pkey = DEFAULT_PKEY,
				 .span = 1,
				 .dest_qp = qpn,
				 .psn = daemon->gsi_psn++ & PSN_MASK,
				 .length = MAD_SIZE,
				 .qkey = GSI_QKEY,
				 .src_qp = GSI_QPN };
	struct iovec payload = { (void *)mad, MAD_SIZE };

	path.flow.traffic_class = (flow->traffic_class & ~ECN_MASK) | ECN_CAPABLE;
	path_find_owner(&path, daemon->state);
	if (device_on_wire(device) && !path_is_local(&path))
		path.socket = source_port_get(&path.flow);
	link_send(&daemon->link, &(struct sender){ .qpn = GSI_QPN, .cursor = &daemon->gsi_faults },
		  &path, &packet, &(struct gather){ &payload });
	link_flush(&daemon->link);
	source_port_put(&path.socket);
}

static void on_cm_send(struct cm *cm, unsigned int device, const struct flow *flow,
		       const uint8_t mad[MAD_SIZE])
{
	send_mad(daemon_of_cm(cm), device, flow, GSI_QPN, mad);
}

static int on_cm_route(struct cm *cm, const union ibv_gid *destination, uint32_t scope,
		       union ibv_gid *source)
{
	struct daemon *daemon = daemon_of_cm(cm);
	int ifindex = netifs_route(&daemon->netifs, destination, source), bond = -ENODEV;

	if (scope && !gid_is_ipv4(destination))
		ifindex = (int)scope;
	for_each_device(device, daemon->state) {
		if (ifindex > 0 && device_find_ingress(device, ifindex) >= 0)
			return (int)device_index(daemon->state, device);
		/* A bond picks its own interfaces, so it needs no route while IPv4 peers answer
		 * ARP. */
		if (device->form == FORM_BOND && ifindex <= 0 && gid_is_ipv4(destination))
			bond = (int)device_index(daemon->state, device);
	}
	return bond;
}

static const struct cm_ops cm_ops = { on_cm_send, on_cm_route, channel_set_readable };

bool gsi_answer_performance(struct daemon *daemon, unsigned int device, uint8_t mad[MAD_SIZE],
			    bool local)
{
	struct snapshot snapshot;

	state_snapshot(daemon->state, device, &snapshot);
	return pma_answer(mad, &snapshot.counters, &daemon->baselines[device], local);
}

static bool take_mad(struct daemon *daemon, unsigned int device, const struct packet *packet,
		     const struct flow *flow)
{
	struct flow back = { .sgid = flow->dgid,
			     .dgid = flow->sgid,
			     .hop_limit = DEFAULT_HOP_LIMIT,
			     .source_port = flow_label_to_port(flow->source_port & 0x3fff) };
	uint8_t mad[MAD_SIZE];

	if (packet->dest_qp != GSI_QPN || packet->opcode != (SERVICE_UD | OP_SEND_ONLY) ||
	    packet->length != MAD_SIZE || packet->qkey != GSI_QKEY ||
	    (packet->pkey & 0x7fff) != 0x7fff || gid_is_multicast(&flow->dgid))
		return false;
	memcpy(mad, packet->payload, sizeof(mad));
	if (mad_decode_header(mad).class != MAD_CLASS_PERFORMANCE)
		return early_hold(daemon, device, flow, mad) ||
		       cm_receive(&daemon->cm, device, flow, mad);
	if (!gsi_answer_performance(daemon, device, mad, false))
		return false;
	send_mad(daemon, device, &back, packet->src_qp, mad);
	return true;
}

static void on_deliver(struct link *link, unsigned int device, const struct packet *packet,
		       const struct flow *flow)
{
	struct counters *counters = link_counters(link, device);

	if (!take_mad(daemon_of_link(link), device, packet, flow)) {
		count(counters, COUNTER_RX_ROCE_DISCARDS, packet->span);
		return;
	}
	count(counters, COUNTER_RX_ROCE_GOOD_PKTS, 1);
	count(counters, COUNTER_RX_ROCE_GOOD_BYTES, packet_wire_size(packet, flow));
	count(counters, COUNTER_NP_ECN_MARKED_ROCE_PACKETS, flow_congested(flow));
}

static int on_open_peer(struct link *link, uint32_t lane, struct peer_files *files)
{
	int error = lane_files(daemon_of_link(link), lane, files);

	if (error)
		return error;
	files->lane = fd_own_duplicate(files->lane);
	files->wake = fd_own_duplicate(files->wake);
	files->process = -1;
	return 0;
}

static struct fault_cursor *on_find_cursor(struct link *link, uint32_t qpn)
{
	return qpn == GSI_QPN ? &daemon_of_link(link)->gsi_faults : NULL;
}

static const struct link_ops link_ops = { on_open_peer, on_deliver, on_find_cursor };

static void on_wake(struct daemon *daemon, struct watch *watch, uint32_t events)
{
	uint64_t count;

	raw_read(watch->fd, &count, sizeof(count));
}

int gsi_open(struct daemon *daemon, struct reason *reason)
{
	struct lane_header *header;
	int error;

	daemon->lane_files[DAEMON_LANE] = link_create_inbox(&header);
	daemon->wake = (struct watch){ fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), on_wake };
	if (daemon->lane_files[DAEMON_LANE] < 0 || watch_add(daemon, &daemon->wake, EPOLLIN))
		return because(
			reason, ENOMEM,
			"cannot make the daemon's ring; raise `ulimit -n`, `ulimit -v` or `ulimit -f`");
	error = lane_claim(daemon, DAEMON_LANE, NO_PROCESS, reason);
	if (error)
		return error;
	link_init(&daemon->link, &link_ops, daemon->state, DAEMON_LANE, header, -1, &daemon->now);
	cm_init(&daemon->cm, &cm_ops, daemon->state, random_u64());
	return 0;
}

void gsi_run(struct daemon *daemon)
{
	struct link *link = &daemon->link;

	cm_expire(&daemon->cm);
	early_release(daemon);
	if (link_deadline(link) <= daemon->now)
		link_expire(link);
	store_relaxed(&link->header->attention, ATTENTION_POLLING);
	for (int round = 0; round < ROUNDS_PER_RUN && link_poll_inbox(link); round++)
		;
	link_flush(link);
	exchange(&link->header->attention, ATTENTION_ASLEEP);
}

uint64_t gsi_deadline(const struct daemon *daemon)
{
	if (link_inbox_waiting(&daemon->link))
		return daemon->now;
	return min_u64(min_u64(cm_deadline(&daemon->cm), early_deadline(daemon)),
		       link_deadline(&daemon->link));
}
