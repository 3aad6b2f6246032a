#include "link/outlet.h"

#include "base/fd.h"

/* A ring that stays full for this long has a stopped reader; frames for it are then lost. */
#define STALL_TIME (250 * MILLISECOND)
#define REOPEN_INTERVAL (10 * MILLISECOND)

static void close_outlet(struct link *link, struct outlet *outlet)
{
	list_remove(&outlet->open);
	memory_unmap(outlet->writer.ring, FRAME_RING_STRIDE);
	memory_unmap(outlet->header, LANE_RINGS_OFFSET);
	memory_unmap(outlet->process, sizeof(*outlet->process));
	fd_release(&outlet->wake_fd);
	*outlet = (struct outlet){ .written = outlet->written };
	link_void_routes(link);
}

static int map_outlet(struct link *link, struct outlet *outlet, struct peer_files *files)
{
	outlet->wake_fd = files->wake;
	outlet->header = memory_map(files->lane, 0, LANE_RINGS_OFFSET);
	outlet->writer.ring =
		memory_map(files->lane, frame_ring_offset(link->lane), FRAME_RING_STRIDE);
	if (files->process >= 0)
		outlet->process = memory_map(files->process, 0, sizeof(*outlet->process));
	fd_release(&files->lane);
	fd_release(&files->process);
	if (!outlet->header || !outlet->writer.ring) {
		close_outlet(link, outlet);
		return refuse(ENOMEM,
			      "cannot map another process's ring: %m; raise vm.max_map_count");
	}
	frame_writer_init(&outlet->writer, outlet->writer.ring, outlet->header->stamp_secret);
	fetch_or(&outlet->header->senders[link->lane / 64], 1ULL << link->lane % 64);
	fetch_add(&outlet->header->sender_changes, 1);
	outlet->generation = files->generation;
	list_append(&link->open_outlets, &outlet->open);
	return 0;
}

static COLD struct outlet *open_outlet(struct link *link, uint32_t lane, uint32_t generation)
{
	struct outlet *outlet = &link->outlets[lane];
	struct peer_files files;
	int error;

	if (outlet->generation)
		close_outlet(link, outlet);
	if (*link->now < outlet->retry_at)
		return NULL;
	if (outlet->asked && outlet->asked_generation != generation) { /* about its last owner */
		fd_release(&outlet->lookup_fd);
		outlet->asked = false;
	}
	if (!outlet->asked) {
		outlet->lookup_fd = -1;
		outlet->asked_generation = generation;
		outlet->asked_at = clock_now();
	}
	error = link->peers->open(link->peers, lane, &outlet->lookup_fd, &files);
	outlet->asked = error == -EAGAIN;
	if (!error && !map_outlet(link, outlet, &files))
		return outlet;
	if (!outlet->asked)
		outlet->retry_at = *link->now + REOPEN_INTERVAL;
	return NULL;
}

struct outlet *outlet_find(struct link *link, uint32_t lane)
{
	uint32_t generation =
		lane < MAX_LANES ? load_acquire(&link->state->lanes[lane].generation) : 0;

	if (unlikely(!generation))
		return NULL;
	return likely(link->outlets[lane].generation == generation)
		       ? &link->outlets[lane]
		       : open_outlet(link, lane, generation);
}

bool outlet_is_opening(const struct link *link, uint32_t lane)
{
	return lane < MAX_LANES && load_acquire(&link->state->lanes[lane].generation) &&
	       link->outlets[lane].asked;
}

bool outlet_is_overdue(const struct link *link, uint32_t lane)
{
	return *link->now > link->outlets[lane].asked_at + STALL_TIME;
}

void outlet_mark_written(struct link *link, struct outlet *outlet)
{
	if (outlet->written)
		return;
	outlet->written = true;
	link->written[link->written_count++] = outlet;
}

NOINLINE bool outlet_accepts(struct link *link, uint32_t lane, uint32_t payload)
{
	struct outlet *outlet = outlet_find(link, lane);

	if (!outlet)
		return !outlet_is_opening(link, lane);
	if (frame_writer_has_room(&outlet->writer, payload))
		return true;
	if (!load_relaxed(&outlet->writer.ring->wants_room))
		exchange(&outlet->writer.ring->wants_room, 1);
	/* The notices of direct copies woke nobody, and may be what fills the ring. */
	outlet_mark_written(link, outlet);
	if (!outlet->blocked_since || outlet->blocked_tail != outlet->writer.known_tail) {
		outlet->blocked_since = clock_now();
		outlet->blocked_tail = outlet->writer.known_tail;
	}
	return *link->now > outlet->blocked_since + STALL_TIME;
}

/* Most senders keep to one pair of addresses, so a ring carries them only when they change. */
static NOINLINE void write_envelope(struct outlet *outlet, struct envelope envelope)
{
	struct iovec bytes = { &envelope, sizeof(envelope) };

	/* A receiver sees neither of these, and leaving them out lets QPs share an envelope. */
	envelope.flow.source_port = 0;
	if (gid_is_ipv4(&envelope.flow.dgid))
		envelope.flow.label = 0;
	if (outlet->has_envelope && flow_equal(&envelope.flow, &outlet->envelope.flow) &&
	    envelope.device == outlet->envelope.device &&
	    envelope.member == outlet->envelope.member)
		return;
	outlet->has_envelope = true;
	outlet->envelope = envelope;
	frame_write(&outlet->writer, FRAME_ENVELOPE, &(struct packet){ .length = sizeof(envelope) },
		    &(struct gather){ &bytes });
}

static void use_route(struct outlet *outlet, uint64_t route_id, const struct envelope *envelope)
{
	if (unlikely(outlet->route_id != route_id || !route_id)) {
		write_envelope(outlet, *envelope);
		outlet->route_id = route_id;
	}
}

int outlet_write(struct outlet *outlet, uint64_t route_id, const struct envelope *envelope,
		 enum frame_kind kind, const struct packet *packet, struct gather *payload)
{
	use_route(outlet, route_id, envelope);
	return frame_write(&outlet->writer, kind, packet, payload);
}

NOINLINE bool outlet_make_ready(struct outlet *outlet, uint64_t route_id,
				const struct envelope *envelope)
{
	if (!frame_writer_is_ready(&outlet->writer) && !frame_writer_make_ready(&outlet->writer))
		return false;
	use_route(outlet, route_id, envelope);
	return frame_writer_is_ready(&outlet->writer);
}

NOINLINE int outlet_send(struct link *link, uint32_t lane, const struct envelope *envelope,
			 enum frame_kind kind, const struct packet *packet, struct gather *payload)
{
	struct outlet *outlet = outlet_find(link, lane);

	if (!outlet)
		return outlet_is_opening(link, lane) ? -ENOBUFS : -ENOENT;
	if (!frame_writer_has_room(&outlet->writer, packet->length))
		return -ENOBUFS;
	outlet_mark_written(link, outlet);
	return outlet_write(outlet, 0, envelope, kind, packet, payload);
}

static NOINLINE void wake(struct outlet *outlet, uint32_t attention)
{
	outlet->woken_at = attention;
	eventfd_signal(outlet->wake_fd);
}

/* No sender writes the reader's attention, so one that dies here misleads no other. */
static void wake_if_asleep(struct outlet *outlet)
{
	uint32_t attention = load_relaxed(&outlet->header->attention);

	if (unlikely(attention % ATTENTIONS != ATTENTION_POLLING) && attention != outlet->woken_at)
		wake(outlet, attention);
}

void outlet_flush(struct outlet *outlet)
{
	full_fence(); /* the reader sets its attention and then looks at the ring */
	wake_if_asleep(outlet);
}

void outlets_flush(struct link *link)
{
	if (!link->written_count)
		return;
	full_fence();
	while (link->written_count) {
		struct outlet *outlet = link->written[--link->written_count];

		outlet->written = false;
		if (likely(outlet->header))
			wake_if_asleep(outlet);
	}
}

bool outlets_sweep(struct link *link)
{
	bool again = false;

	list_for_each(outlet, &link->open_outlets, struct outlet, open) {
		struct frame_writer *writer = &outlet->writer;

		if (outlet->generation !=
		    load_relaxed(&link->state->lanes[outlet - link->outlets].generation)) {
			close_outlet(link, outlet);
		} else if (writer->head != outlet->swept_head ||
			   writer->head != load_acquire(&writer->ring->tail)) {
			outlet->swept_head = writer->head;
			again = true;
		} else if (writer->head - outlet->trimmed_head > 16 * KIB) {
			memory_discard(writer->ring->bytes, FRAME_RING_SIZE);
			outlet->trimmed_head = writer->head;
		}
	}
	return again;
}
