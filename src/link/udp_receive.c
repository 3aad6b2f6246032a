#include "link/udp_receive.h"

#include <netinet/udp.h>
#include <sys/epoll.h>

#include "base/compat.h"
#include "base/fd.h"
#include "link/capture.h"
#include "link/count.h"
#include "link/datagram.h"
#include "link/groups.h"
#include "link/outlet.h"
#include "link/sockets.h"

/* What the kernel says of a batch. */
struct ancillary {
	struct flow flow;
	uint32_t ifindex, segment_size, drops;
};

static void read_control(const struct cmsghdr *header, struct ancillary *about)
{
	const uint8_t *data = CMSG_DATA(header);
	struct flow *flow = &about->flow;
	uint32_t number = *data;

	if (header->cmsg_len >= CMSG_LEN(sizeof(number)))
		memcpy(&number, data, sizeof(number));
	switch (header->cmsg_level << 16 | header->cmsg_type) {
	case SOL_UDP << 16 | UDP_GRO:
		about->segment_size = number;
		break;
	case SOL_SOCKET << 16 | SO_RXQ_OVFL:
		about->drops = number;
		break;
	case SOL_IP << 16 | IP_PKTINFO:
		about->ifindex = number;
		flow->dgid = gid_from_ipv4(data + offsetof(struct in_pktinfo, ipi_addr));
		break;
	case SOL_IPV6 << 16 | IPV6_PKTINFO:
		memcpy(&flow->dgid, data, sizeof(flow->dgid));
		memcpy(&about->ifindex, data + offsetof(struct in6_pktinfo, ipi6_ifindex), 4);
		break;
	case SOL_IP << 16 | IP_TOS:
	case SOL_IPV6 << 16 | IPV6_TCLASS:
		flow->traffic_class = number;
		break;
	case SOL_IP << 16 | IP_TTL:
	case SOL_IPV6 << 16 | IPV6_HOPLIMIT:
		flow->hop_limit = number;
		break;
	case SOL_IPV6 << 16 | IPV6_FLOWINFO:
		flow->label = be32toh(number) & FLOW_LABEL_MASK;
		break;
	default:
		break;
	}
}

static ssize_t receive_batch(struct link *link, int socket, struct ancillary *about)
{
	char control[256] __attribute__((aligned(8)));
	struct iovec vector = { link->udp.in.buffer, sizeof(link->udp.in.buffer) };
	union ip_address source;
	struct msghdr message = { .msg_name = &source,
				  .msg_namelen = sizeof(source),
				  .msg_iov = &vector,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	ssize_t size = raw_recvmsg(socket, &message, MSG_DONTWAIT);

	if (size < 0)
		return size;
	*about = (struct ancillary){ .flow = { .sgid = gid_from_sockaddr(&source),
					       .source_port = sockaddr_port(&source) },
				     .segment_size = size };
	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header))
		read_control(header, about);
	return size;
}

/* An adapter sees only what comes by its own port, for its own addresses. */
static bool find_device(const struct state *state, const struct ancillary *about,
			struct envelope *envelope)
{
	for_each_device(device, state) {
		int member = device_find_ingress(device, about->ifindex);

		if (member < 0 || !(gid_is_multicast(&about->flow.dgid) ||
				    device_find_gid(device, &about->flow.dgid) >= 0))
			continue;
		/* The kernel hides the member of its own bond, so we take the likely one. */
		if (device->form == FORM_KERNEL_BOND)
			member = (int)bond_active_member(device, bond_hash(device, &about->flow));
		*envelope = (struct envelope){ about->flow, device_index(state, device), member };
		return true;
	}
	return false;
}

static bool read_batch(struct link *link, int socket, uint32_t *drops_counted, bool aliased_group)
{
	struct gro_batch *batch = &link->udp.in;
	struct ancillary about;
	ssize_t size = receive_batch(link, socket, &about);

	if (size < 0)
		return false;
	batch->more = find_device(link->state, &about, &batch->envelope) &&
		      load_relaxed(&link->state->devices[batch->envelope.device].active);
	if (!batch->more)
		return true;
	if (drops_counted && unlikely((int32_t)(about.drops - *drops_counted) > 0)) {
		count_loss(link, batch->envelope.device, NULL, COUNTER_RX_ROCE_DISCARDS,
			   about.drops - *drops_counted);
		*drops_counted = about.drops;
	}
	if (unlikely(aliased_group))
		group_toggle_alias(&batch->envelope.flow.dgid);
	batch->on_wire = about.flow;
	batch->offset = batch->ip_id = 0;
	batch->size = size;
	batch->segment_size = about.segment_size;
	batch->prefix.size = UINT32_MAX;
	batch->captured = link_intercepting(link) && capture_wants(link, batch->envelope.device);
	return true;
}

bool udp_read_socket(struct link *link, int socket, uint32_t *drops_counted)
{
	return read_batch(link, socket, drops_counted, false);
}

/* epoll goes round the sockets that stay readable, so no group starves another. */
static bool read_group(struct link *link)
{
	struct epoll_event event;

	return link->udp.multicast >= 0 &&
	       raw_syscall(SYS_epoll_pwait, link->udp.multicast, &event, 1, 0, NULL, 0) > 0 &&
	       read_batch(link, (int)(uint32_t)event.data.u64, NULL,
			  event.data.u64 & ALIASED_GROUP);
}

bool udp_read(struct link *link)
{
	struct udp *udp = &link->udp;

	if (udp->socket < 0 || (link_intercepting(link) && !capture_has_room(link, 96 * KIB)))
		return false;
	udp->groups_first = !udp->groups_first;
	return (udp->groups_first && read_group(link)) ||
	       read_batch(link, udp->socket, &link->record->socket_drops, false) ||
	       (!udp->groups_first && read_group(link));
}

/* The kernel steers a batch by its first packet, so the rest can land on the wrong lane. */
static bool passes_on(struct link *link, const struct transit *transit)
{
	const struct packet *packet = &transit->packet;
	int error;

	if (likely(qpn_lane(packet->dest_qp) == link->lane) ||
	    gid_is_multicast(&transit->envelope->flow.dgid))
		return false;
	error = outlet_send(link, qpn_lane(packet->dest_qp), transit->envelope, FRAME_PACKETS,
			    packet, GATHER(packet->payload, packet->length));
	if (error && error != -ENOENT)
		count_loss(link, transit->envelope->device, NULL, COUNTER_RX_ROCE_DISCARDS, 1);
	return error != -ENOENT;
}

bool udp_next(struct link *link, struct transit *transit)
{
	struct gro_batch *batch = &link->udp.in;

	while (batch->more) {
		uint32_t length = min_u64(batch->segment_size, batch->size - batch->offset);
		uint8_t *bytes = batch->buffer + batch->offset;
		bool sound;

		batch->offset += length;
		batch->more = length && batch->offset < batch->size;
		if (batch->prefix.size != length)
			batch->prefix = icrc_prefix_for(&batch->prefixes, &batch->on_wire, length);
		transit->envelope = &batch->envelope;
		sound = datagram_check(link, &batch->prefix, bytes, &batch->ip_id, transit);
		if (unlikely(batch->captured))
			capture_datagram(link, &batch->on_wire, sound ? batch->ip_id : 0, bytes,
					 length);
		batch->ip_id++;
		if (likely(sound) && !passes_on(link, transit))
			return true;
	}
	return false;
}
