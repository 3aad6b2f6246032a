#include "link/inbox.h"

#include "link/datagram.h"
#include "link/outlet.h"

#define PASS_FRAMES 64
#define PASS_BYTES (128 * KIB)

static COLD void find_new_senders(struct link *link)
{
	uint64_t fresh[LANE_WORDS];

	store_relaxed(&link->sender_changes, load_acquire(&link->header->sender_changes));
	for (uint32_t word = 0; word < LANE_WORDS; word++)
		fresh[word] = load_acquire(&link->header->senders[word]);
	for (uint32_t i = 0; i < link->inlet_count; i++)
		fresh[link->inlets[i].lane / 64] &= ~(1ULL << link->inlets[i].lane % 64);
	for (uint32_t lane = 0; lane < MAX_LANES; lane++) {
		struct inlet *inlet = &link->inlets[link->inlet_count];

		if (!(fresh[lane / 64] >> lane % 64 & 1))
			continue;
		inlet->lane = lane;
		frame_reader_init(&inlet->reader, inbox_ring(link, lane),
				  link->header->stamp_secret);
		inlet->envelope_id = ++link->last_id;
		link->inlet_count++;
		store_release(&link->inlets_end, inlet + 1);
	}
}

bool inbox_has_new_senders(const struct link *link)
{
	return unlikely(load_relaxed(&link->header->sender_changes) !=
			load_relaxed(&link->sender_changes));
}

bool inbox_waiting(const struct link *link)
{
	const struct inlet *end = load_acquire(&link->inlets_end);

	for (const struct inlet *inlet = link->inlets; inlet < end; inlet++)
		if (frame_waiting(&inlet->reader))
			return true;
	return inbox_has_new_senders(link);
}

uint64_t inbox_position(struct link *link, uint32_t lane)
{
	return load_relaxed(&inbox_ring(link, lane)->tail);
}

void inbox_begin(struct link *link, struct inbox_pass *pass)
{
	if (inbox_has_new_senders(link))
		find_new_senders(link);
	*pass = (struct inbox_pass){ .inlets_left = link->inlet_count };
}

static COLD void tell_of_room(struct link *link, struct inlet *inlet)
{
	struct outlet *outlet = outlet_find(link, inlet->lane);

	store_relaxed(&inlet->reader.ring->wants_room, 0);
	if (outlet)
		outlet_flush(outlet);
}

void inlet_tell_of_room(struct link *link, struct inlet *inlet)
{
	if (unlikely(load_relaxed(&inlet->reader.ring->wants_room)))
		tell_of_room(link, inlet);
}

static COLD void count_damaged(struct link *link)
{
	count(link_counters(link, link->first_device), COUNTER_RX_ROCE_ERRORS, 1);
}

/* Returns the next frame's kind, or -EAGAIN at the end of the pass. */
static int next_frame(struct link *link, struct inbox_pass *pass, struct packet *packet)
{
	int kind = -EAGAIN;

	if (pass->inlet) {
		frame_release(&pass->inlet->reader, pass->size);
		pass->bytes += pass->size;
		if (likely(++pass->frames < PASS_FRAMES && pass->bytes < PASS_BYTES))
			kind = frame_read(&pass->inlet->reader, packet, &pass->size);
		else
			pass->inlets_left = 0;
		if (kind == -EAGAIN)
			inlet_tell_of_room(link, pass->inlet);
	}
	/* Each pass starts after the inlet that ended the last, so that none starves. */
	for (; kind == -EAGAIN && pass->inlets_left; pass->inlets_left--) {
		pass->inlet = &link->inlets[link->next_inlet];
		if (++link->next_inlet == link->inlet_count)
			link->next_inlet = 0;
		kind = frame_read(&pass->inlet->reader, packet, &pass->size);
	}
	return kind;
}

static void take_envelope(struct link *link, struct inlet *inlet, const struct packet *frame)
{
	inlet->envelope_id = ++link->last_id;
	inlet->has_envelope = frame->length == sizeof(inlet->envelope);
	if (inlet->has_envelope)
		memcpy(&inlet->envelope, frame->payload, sizeof(inlet->envelope));
	inlet->has_envelope &= link_has_device(link, inlet->envelope.device) &&
			       inlet->envelope.member < MAX_MEMBERS;
}

/* Returns whether it leaves a packet in `transit`. */
static NOINLINE bool take_other_frame(struct link *link, struct inlet *inlet, int kind,
				      struct transit *transit)
{
	if (kind == FRAME_ENVELOPE)
		take_envelope(link, inlet, &transit->packet);
	else if (kind < 0 || !inlet->has_envelope)
		count_damaged(link);
	else if (kind == FRAME_DATAGRAM)
		return datagram_check_alone(link, transit->packet.payload, transit->packet.length,
					    transit);
	return false;
}

bool inbox_next(struct link *link, struct inbox_pass *pass, struct transit *transit)
{
	int kind;

	while ((kind = next_frame(link, pass, &transit->packet)) != -EAGAIN) {
		transit->envelope = &pass->inlet->envelope;
		if (likely(kind == FRAME_PACKETS && pass->inlet->has_envelope) ||
		    take_other_frame(link, pass->inlet, kind, transit))
			return true;
	}
	return false;
}

bool inbox_next_captured(struct link *link, struct inbox_pass *pass, struct capture_record *record)
{
	struct packet frame;
	int kind;

	while ((kind = next_frame(link, pass, &frame)) != -EAGAIN) {
		if (kind != FRAME_CAPTURED || frame.length <= sizeof(record->time))
			continue;
		memcpy(&record->time, frame.payload, sizeof(record->time));
		record->ip_packet = frame.payload + sizeof(record->time);
		record->size = frame.length - sizeof(record->time);
		return true;
	}
	return false;
}
