/* Chooses a link for each frame, and counts what passes in either direction. */
#include "base/fd.h"
#include "base/random.h"
#include "base/robust.h"
#include "link/internal.h"
#include "link/sockets.h"

#define WIRE_FRAME_PACKETS 64

int link_create_inbox(struct lane_header **header)
{
	int fd = memory_file("uroce-lane", LANE_FILE_SIZE);

	if (fd < 0)
		return fd;
	*header = memory_map(fd, 0, LANE_FILE_SIZE);
	if (!*header) {
		fd_release(&fd);
		return -ENOMEM;
	}
	(*header)->attention = ATTENTION_ASLEEP;
	(*header)->stamp_secret = random_u64();
	robust_init(&(*header)->alive);
	return fd;
}

void link_init(struct link *link, const struct link_ops *ops, struct state *state, uint32_t lane,
	       struct lane_header *header, int socket, const uint64_t *now)
{
	link->ops = ops;
	link->state = state;
	link->lane = lane;
	link->record = &state->records[lane];
	link->header = header;
	link->now = now;
	link->udp.socket = socket;
	link->udp.multicast = -1;
	link->udp.segments = socket_offloads_allowed();
	list_init(&link->open_outlets);
	list_init(&link->written_outlets);
	list_init(&link->stage.free);
	list_init(&link->stage.overtakable);
}

static inline void count_pair(uint64_t *cells, enum counter packets_cell, uint32_t packets,
			      uint32_t bytes)
{
	/* In the table, each count of bytes follows its count of packets. */
	cell_add(&cells[packets_cell], packets);
	cell_add(&cells[packets_cell + 1], bytes);
}

void link_count_traffic(struct counters *counters, uint64_t *qp_counters, unsigned int member,
			bool received, uint32_t packets, uint32_t bytes)
{
	enum counter counter = received ? COUNTER_RX_PKTS : COUNTER_TX_PKTS;

	count_pair(counters->cells, counter, packets, bytes);
	count_pair(counters->cells,
		   member_counter(member, received ? MEMBER_RX_PKTS : MEMBER_TX_PKTS), packets,
		   bytes);
	if (received)
		count_pair(counters->cells, COUNTER_RX_ROCE_ONLY_PKTS, packets, bytes);
	if (qp_counters)
		count_pair(qp_counters, counter, packets, bytes);
}

void link_count_sent(struct link *link, const struct shipment *shipment)
{
	if (!shipment->counted)
		link_count_traffic(link_counters(link, shipment->path->device),
				   shipment->qp_counters, shipment->member, false,
				   shipment->frame->span,
				   packet_wire_size(shipment->frame, &shipment->path->flow));
}

void link_count_implied(struct link *link, const struct path *path, const struct packet *packet,
			bool received, uint64_t *qp_counters)
{
	link_count_traffic(link_counters(link, path->device), qp_counters, 0, received, 1,
			   packet_wire_size(packet, &path->flow));
}

void link_count_loss(struct link *link, unsigned int device, uint64_t *qp_counters,
		     enum counter counter, uint32_t packets)
{
	count(link_counters(link, device), counter, packets);
	if (qp_counters)
		cell_add(&qp_counters[counter], packets);
}

static void refresh_path(const struct link *link, struct path *path)
{
	if (unlikely(path->gid_generation != load_relaxed(&link->state->gid_generation)))
		path_find_owner(path, link->state);
}

uint32_t link_room(struct link *link, struct path *path, uint32_t dest_qpn, uint32_t mtu)
{
	bool local;

	refresh_path(link, path);
	local = path_is_local(path);
	if (link_intercepting(link))
		return !local || shm_has_room(link, qpn_lane(dest_qpn), MAX_FRAME_PAYLOAD)
			       ? stage_room(link, local)
			       : 0;
	if (!local)
		return WIRE_FRAME_PACKETS;
	return shm_has_room(link, qpn_lane(dest_qpn), MAX_FRAME_PAYLOAD)
		       ? MAX_FRAME_PAYLOAD >> __builtin_ctz(mtu)
		       : 0;
}

int link_serialize(const struct packet *packet, struct gather *payload, uint8_t *out)
{
	uint8_t *body = out + packet_encode_headers(packet, out);

	/* This is the padding. What is too much of it falls on the ICRC's place. */
	memset(body + packet->length, 0, 4);
	return gather_read(payload, body, packet->length);
}

void link_corrupt(uint8_t *datagram, uint32_t size, uint32_t bits)
{
	uint32_t bit;

	if (likely(bits == NO_CORRUPTION))
		return;
	bit = bits % ((size - ICRC_SIZE - 1) * 8);
	/* The ICRC leaves out the BTH's fifth byte. */
	datagram[bit / 8 + (bit / 8 >= 4)] ^= 1 << bit % 8;
}

uint32_t link_make_datagram(const struct packet *packet, const struct flow *flow,
			    uint32_t corruption, uint8_t out[MAX_PACKET_SIZE])
{
	struct iovec vector;
	struct gather payload = gather_from(&vector, packet->payload, packet->length);
	uint32_t size = packet_size(packet);
	struct icrc_prefix prefix;

	link_serialize(packet, &payload, out);
	icrc_prefix_init(&prefix, flow, size);
	icrc_seal(&prefix, 0, out);
	link_corrupt(out, size, corruption);
	return size;
}

static int emit_to_lane(struct link *link, const struct shipment *shipment, uint32_t lane,
			unsigned int device)
{
	struct envelope envelope = { FRAME_PACKETS, device, shipment->member,
				     &shipment->path->flow };
	uint8_t datagram[MAX_PACKET_SIZE];
	struct flow flow;

	if (likely(shipment->corruption == NO_CORRUPTION))
		return shm_send(link, lane, &envelope, shipment->frame, shipment->payload);
	/* Frames have no ICRC, so a damaged packet travels as on the wire, to be checked. */
	flow = *envelope.flow;
	flow.source_port = 0;
	envelope.kind = FRAME_DATAGRAM;
	return shm_send_bytes(
		link, lane, &envelope, datagram,
		link_make_datagram(shipment->frame, &flow, shipment->corruption, datagram));
}

static int emit_locally(struct link *link, const struct shipment *shipment)
{
	const struct packet *frame = shipment->frame;
	unsigned int device = shipment->path->owner;
	int error = emit_to_lane(link, shipment, qpn_lane(frame->dest_qp), device);

	if (unlikely(error == -EFAULT))
		return error;
	link_count_sent(link, shipment);
	if (likely(!error) || !load_relaxed(&link->state->devices[device].active))
		return 0;
	/* Nobody is there to count its arrival, or they no longer read, as at a full socket. */
	if (error == -ENOENT)
		link_count_traffic(link_counters(link, device), NULL, shipment->member, true,
				   frame->span, packet_wire_size(frame, &shipment->path->flow));
	link_count_loss(link, device, NULL, COUNTER_RX_ROCE_DISCARDS, frame->span);
	return 0;
}

static void copy_to_group(struct link *link, const struct shipment *shipment, unsigned int device)
{
	const struct multicast_group *group =
		state_find_group(link->state, device, &shipment->path->flow.dgid);

	for (uint32_t lane = 0; group && lane < load_relaxed(&link->state->lanes_used); lane++) {
		struct iovec vector;
		struct gather payload =
			gather_from(&vector, shipment->frame->payload, shipment->frame->length);
		struct shipment copy = *shipment;

		copy.payload = &payload;
		if (load_relaxed(&group->lanes[lane / 64]) >> lane % 64 & 1 &&
		    emit_to_lane(link, &copy, lane, device) == -ENOBUFS)
			link_count_loss(link, device, NULL, COUNTER_RX_ROCE_DISCARDS, 1);
	}
}

static int emit_multicast(struct link *link, const struct shipment *shipment)
{
	unsigned int device = shipment->path->device;
	struct packet packet = *shipment->frame;
	struct shipment copy = *shipment;
	uint8_t bytes[MAX_MTU];
	struct iovec vector;
	struct gather payload = gather_from(&vector, bytes, packet.length);

	if (gather_read(shipment->payload, bytes, packet.length))
		return -EFAULT;
	packet.payload = bytes;
	copy.frame = &packet;
	copy.payload = &payload;
	copy_to_group(link, &copy, device);
	count(link_counters(link, device), COUNTER_MULTICAST_TX_PKTS, 1);
	if (shipment->path->socket >= 0)
		return udp_send(link, &copy);
	link_count_sent(link, shipment);
	return 0;
}

static bool is_multicast(const struct path *path, const struct packet *frame)
{
	return opcode_traits(frame->opcode) & HAS_DETH && gid_is_multicast(&path->flow.dgid);
}

int link_emit(struct link *link, const struct shipment *shipment)
{
	if (path_is_local(shipment->path))
		return emit_locally(link, shipment);
	if (unlikely(is_multicast(shipment->path, shipment->frame)))
		return emit_multicast(link, shipment);
	return udp_send(link, shipment);
}

static COLD void explain_discard(const struct device *device, const struct path *path)
{
	if (!load_relaxed(&device->active))
		log_warn("%s: dropping packets because the port is down; see `uroce status`",
			 device->name);
	else if (!device_on_wire(device))
		log_warn(
			"%s: dropping packets for %s, which is no address of this host; add --netdev IF to reach other hosts",
			device->name, gid_format(&path->flow.dgid).text);
}

static bool member_is_dead(const struct device *device, unsigned int member)
{
	return unlikely(load_relaxed(&device->members[member].disabled)) &&
	       device->form != FORM_KERNEL_BOND;
}

int link_send(struct link *link, struct sender *sender, struct path *path,
	      const struct packet *frame, struct gather *payload)
{
	const struct device *device = &link->state->devices[path->device];
	struct shipment shipment = { .path = path,
				     .frame = frame,
				     .payload = payload,
				     .qp_counters = sender->counters,
				     .corruption = NO_CORRUPTION };

	refresh_path(link, path);
	if (unlikely(device->member_count))
		shipment.member = bond_active_member(device, path->affinity);
	if (unlikely(!load_relaxed(&device->active) || member_is_dead(device, shipment.member) ||
		     (!path_is_local(path) && path->socket < 0 && !is_multicast(path, frame)))) {
		explain_discard(device, path);
		link_count_loss(link, path->device, sender->counters, COUNTER_TX_ROCE_DISCARDS,
				frame->span);
		return 0;
	}
	if (link_intercepting(link) && !frame->placed)
		return stage_send(link, sender, &shipment);
	return link_emit(link, &shipment);
}

void link_flush(struct link *link)
{
	if (link->udp.train.packets)
		udp_flush(link);
	if (!list_empty(&link->written_outlets))
		shm_flush(link);
}

void link_accept(struct link *link, const struct envelope *envelope, const struct packet *packet)
{
	struct counters *counters = link_counters(link, envelope->device);

	link_count_traffic(counters, NULL, envelope->member, true, packet->span,
			   packet_wire_size(packet, envelope->flow));
	if (unlikely(packet->dest_qp == MULTICAST_QPN))
		count(counters, COUNTER_MULTICAST_RX_PKTS, 1);
	link->ops->deliver(link, envelope->device, packet, envelope->flow);
}

void link_arrive(struct link *link, const struct envelope *envelope, const struct packet *packet)
{
	const struct device *device = &link->state->devices[envelope->device];
	const struct member *member = &device->members[envelope->member];

	if (unlikely(packet->placed)) { /* its effect has happened, whatever came since */
		link_accept(link, envelope, packet);
		return;
	}
	if (unlikely(!load_relaxed(&device->active)) ||
	    (unlikely(member_is_dead(device, envelope->member)) &&
	     clock_now() < load_relaxed(&member->deaf_until)))
		return;
	if (link_intercepting(link))
		stage_receive(link, envelope, packet);
	else
		link_accept(link, envelope, packet);
}

bool link_check_datagram(struct link *link, const struct envelope *envelope,
			 const struct icrc_prefix *prefix, uint8_t *bytes, uint16_t *ip_id,
			 struct packet *packet)
{
	struct counters *counters = link_counters(link, envelope->device);
	uint32_t size = prefix->size;
	bool sized = size >= BTH_SIZE + ICRC_SIZE && size <= MAX_PACKET_SIZE && size % 4 == 0;
	bool sealed = sized && icrc_check(&link->udp.solver, prefix, bytes, ip_id);

	if (likely(sealed && !packet_decode(bytes, size, packet)))
		return true;
	count_pair(counters->cells, COUNTER_RX_ROCE_ONLY_PKTS, 1,
		   size + flow_header_size(envelope->flow));
	count(counters, COUNTER_RX_ROCE_ERRORS, 1);
	count(counters, COUNTER_RX_ICRC_ENCAPSULATED, sized && !sealed);
	return false;
}

void link_receive_datagram(struct link *link, const struct envelope *envelope, const uint8_t *bytes,
			   uint32_t size)
{
	uint8_t datagram[MAX_PACKET_SIZE];
	struct icrc_prefix prefix;
	struct packet packet;
	uint16_t ip_id = 0;

	memcpy(datagram, bytes, min_u64(size, sizeof(datagram)));
	icrc_prefix_init(&prefix, envelope->flow, size);
	if (link_check_datagram(link, envelope, &prefix, datagram, &ip_id, &packet))
		link_accept(link, envelope, &packet);
}
