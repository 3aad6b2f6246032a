#include "daemon/qp1_link.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/fd.h"
#include "daemon/descriptors.h"
#include "link/sockets.h"

#define INBOX_BATCHES_PER_RUN 16
#define SOCKET_BATCHES_PER_EVENT 16

static struct qp1_link *qp1_of(struct link *link)
{
	return container_of(link, struct qp1_link, link);
}

/* The flow's hash picks the bond member, so a connection's MADs and its QP use the same one. */
void qp1_link_send(struct qp1_link *qp1, unsigned int device, const struct flow *flow, uint32_t qpn,
		   const uint8_t mad[MAD_SIZE])
{
	const struct device *sender = &qp1->state->devices[device];
	struct path path = {
		.flow = *flow, .device = device, .affinity = bond_hash(sender, flow), .socket = -1
	};
	struct packet packet = { .opcode = SERVICE_UD | OP_SEND_ONLY,
				 .pkey = DEFAULT_PKEY,
				 .span = 1,
				 .dest_qp = qpn,
				 .psn = qp1->psn++ & PSN_MASK,
				 .length = MAD_SIZE,
				 .qkey = GSI_QKEY,
				 .src_qp = GSI_QPN };
	struct iovec payload = { (void *)mad, MAD_SIZE };

	path.flow.traffic_class = (flow->traffic_class & ~ECN_MASK) | ECN_CAPABLE;
	path_find_owner(&path, qp1->state);
	if (device_on_wire(sender) && !path_is_local(&path))
		path.socket = source_port_get(&path.flow);
	link_send(&qp1->link, &(struct sender){ .qpn = GSI_QPN, .cursor = &qp1->faults }, &path,
		  &packet, &(struct gather){ &payload });
	link_flush(&qp1->link);
	source_port_put(&path.socket);
}

static bool take_mad(struct qp1_link *qp1, unsigned int device, const struct packet *packet,
		     const struct flow *flow)
{
	uint8_t mad[MAD_SIZE];

	if (packet->dest_qp != GSI_QPN || packet->opcode != (SERVICE_UD | OP_SEND_ONLY) ||
	    packet->length != MAD_SIZE || packet->qkey != GSI_QKEY ||
	    (packet->pkey & 0x7fff) != 0x7fff || gid_is_multicast(&flow->dgid))
		return false;
	memcpy(mad, packet->payload, sizeof(mad));
	return qp1->receive(qp1->context, device, flow, packet->src_qp, mad);
}

static void on_deliver(struct link *link, unsigned int device, const struct packet *packet,
		       const struct flow *flow)
{
	struct counters *counters = link_counters(link, device);

	if (!take_mad(qp1_of(link), device, packet, flow)) {
		count(counters, COUNTER_RX_ROCE_DISCARDS, packet->span);
		return;
	}
	count(counters, COUNTER_RX_ROCE_GOOD_PKTS, 1);
	count(counters, COUNTER_RX_ROCE_GOOD_BYTES, packet_wire_size(packet, flow));
	count(counters, COUNTER_NP_ECN_MARKED_ROCE_PACKETS, flow_congested(flow));
}

static int on_open_peer(struct link *link, uint32_t lane, struct peer_files *files)
{
	int error = lanes_get_files(qp1_of(link)->lanes, lane, files);
	struct reason reason;

	if (error)
		return error;
	files->lane = fd_own_duplicate(files->lane);
	files->wake = fd_own_duplicate(files->wake);
	files->process = -1;
	if (files->lane >= 0 && files->wake >= 0)
		return 0;
	fd_release(&files->lane);
	fd_release(&files->wake);
	error = descriptors_exhausted(&reason);
	log_warn("%s", reason.text);
	return error;
}

static struct fault_cursor *on_find_cursor(struct link *link, uint32_t qpn)
{
	return qpn == GSI_QPN ? &qp1_of(link)->faults : NULL;
}

static const struct link_ops link_ops = { on_open_peer, on_deliver, on_find_cursor };

static void on_wake(struct watch *watch, uint32_t events)
{
	uint64_t count;

	raw_read(watch->fd, &count, sizeof(count));
}

int qp1_link_open(struct qp1_link *qp1, struct loop *loop, struct state *state, struct lanes *lanes,
		  struct reason *reason)
{
	int file = link_create_inbox(&qp1->header), error;

	qp1->loop = loop;
	qp1->state = state;
	qp1->lanes = lanes;
	qp1->wake = (struct watch){ fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), on_wake };
	if (file < 0 || loop_add(loop, &qp1->wake, EPOLLIN))
		return because(
			reason, ENOMEM,
			"cannot make the daemon's ring; raise `ulimit -n`, `ulimit -v` or `ulimit -f`");
	error = lanes_claim(lanes, DAEMON_LANE, NO_PROCESS, reason);
	if (error)
		return error;
	lanes_set_inbox(lanes, DAEMON_LANE, (struct lane_inbox){ qp1->header, file, qp1->wake.fd });
	link_init(&qp1->link, &link_ops, state, DAEMON_LANE, qp1->header, -1, &loop->now);
	return 0;
}

void qp1_link_set_receiver(struct qp1_link *qp1, mad_receiver *receive, void *context)
{
	qp1->receive = receive;
	qp1->context = context;
}

void qp1_link_read_socket(struct qp1_link *qp1, int socket, uint32_t *drops_counted)
{
	for (int i = 0; i < SOCKET_BATCHES_PER_EVENT; i++)
		if (!link_poll_socket(&qp1->link, socket, drops_counted))
			return;
}

void qp1_link_run(struct qp1_link *qp1)
{
	struct link *link = &qp1->link;

	if (link_deadline(link) <= qp1->loop->now)
		link_expire(link);
	store_relaxed(&qp1->header->attention, ATTENTION_POLLING);
	for (int i = 0; i < INBOX_BATCHES_PER_RUN && link_poll_inbox(link); i++)
		;
	link_flush(link);
	exchange(&qp1->header->attention, ATTENTION_ASLEEP);
}

uint64_t qp1_link_deadline(const struct qp1_link *qp1)
{
	return link_inbox_waiting(&qp1->link) ? qp1->loop->now : link_deadline(&qp1->link);
}

void qp1_link_sweep(struct qp1_link *qp1)
{
	link_sweep(&qp1->link);
}
