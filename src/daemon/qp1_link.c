#include "daemon/qp1_link.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/fd.h"
#include "daemon/descriptors.h"
#include "link/inbox.h"
#include "link/outlet.h"
#include "link/receive.h"
#include "link/send.h"
#include "link/sockets.h"
#include "link/stage.h"
#include "link/udp_receive.h"

#define INBOX_BATCHES_PER_RUN 16
#define SOCKET_BATCHES_PER_EVENT 16

static struct link *fresh_link(struct qp1_link *qp1)
{
	if (link_is_stale(&qp1->link))
		link_refresh(&qp1->link);
	return &qp1->link;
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
	struct route route = { .qpn = GSI_QPN };

	path.flow.traffic_class = (flow->traffic_class & ~ECN_MASK) | ECN_CAPABLE;
	path_find_owner(&path, qp1->state);
	if (device_on_wire(sender) && !path_is_local(&path))
		path.socket = source_port_get(&path.flow);
	route_decide(fresh_link(qp1), &route, &path, qpn, MAX_MTU);
	link_send(&qp1->link, &route, &packet, GATHER(mad, MAD_SIZE));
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

static void deliver(struct qp1_link *qp1, const struct transit *transit)
{
	const struct packet *packet = &transit->packet;
	const struct flow *flow = &transit->envelope->flow;
	struct counters *counters = link_counters(&qp1->link, transit->envelope->device);

	if (!take_mad(qp1, transit->envelope->device, packet, flow)) {
		count(counters, COUNTER_RX_ROCE_DISCARDS, packet->span);
		return;
	}
	count(counters, COUNTER_RX_ROCE_GOOD_PKTS, 1);
	count(counters, COUNTER_RX_ROCE_GOOD_BYTES, transit->wire_size);
	count(counters, COUNTER_NP_ECN_MARKED_ROCE_PACKETS, flow_congested(flow));
}

static void deliver_staged(struct qp1_link *qp1)
{
	struct transit transit;

	while (link_next_staged(&qp1->link, &transit))
		deliver(qp1, &transit);
}

static void admit(struct qp1_link *qp1, struct transit *transit)
{
	if (link_admit(&qp1->link, transit))
		deliver(qp1, transit);
	else
		deliver_staged(qp1);
}

static int open_peer(struct peer_source *source, uint32_t lane, int *pending,
		     struct peer_files *files)
{
	int error =
		lanes_get_files(container_of(source, struct qp1_link, peers)->lanes, lane, files);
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

static void on_wake(struct watch *watch, uint32_t events)
{
	uint64_t count;

	raw_read(watch->fd, &count, sizeof(count));
}

int qp1_link_open(struct qp1_link *qp1, struct loop *loop, struct state *state, struct lanes *lanes,
		  struct reason *reason)
{
	struct lane_header *header;
	int file = link_create_inbox(&header), error;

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
	lanes_set_inbox(lanes, DAEMON_LANE, (struct lane_inbox){ header, file, qp1->wake.fd });
	qp1->peers.open = open_peer;
	link_init(&qp1->link, &(struct link_setup){ state, DAEMON_LANE, header, -1, &loop->now,
						    &qp1->peers, true });
	return 0;
}

void qp1_link_set_receiver(struct qp1_link *qp1, mad_receiver *receive, void *context)
{
	qp1->receive = receive;
	qp1->context = context;
}

void qp1_link_read_socket(struct qp1_link *qp1, int socket, uint32_t *drops_counted)
{
	struct transit transit;

	for (int i = 0; i < SOCKET_BATCHES_PER_EVENT &&
			udp_read_socket(fresh_link(qp1), socket, drops_counted);
	     i++)
		while (udp_next(&qp1->link, &transit))
			admit(qp1, &transit);
}

void qp1_link_run(struct qp1_link *qp1)
{
	struct link *link = fresh_link(qp1);
	struct transit transit = { 0 };
	struct inbox_pass pass;

	if (link_deadline(link) <= qp1->loop->now) {
		stage_expire(link);
		deliver_staged(qp1);
	}
	link_set_attention(link, ATTENTION_POLLING);
	for (int i = 0; i < INBOX_BATCHES_PER_RUN && inbox_waiting(link); i++)
		for (inbox_begin(link, &pass); inbox_next(link, &pass, &transit);)
			admit(qp1, &transit);
	link_flush(link);
	link_set_attention(link, ATTENTION_ASLEEP);
}

uint64_t qp1_link_deadline(const struct qp1_link *qp1)
{
	return inbox_waiting(&qp1->link) ? qp1->loop->now : link_deadline(&qp1->link);
}

void qp1_link_sweep(struct qp1_link *qp1)
{
	outlets_sweep(&qp1->link);
}
