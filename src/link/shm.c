/* The link between lanes of one host: a ring for each sender in the receiver's inbox. */
#include "base/fd.h"
#include "base/robust.h"
#include "link/internal.h"

#define BATCH_FRAMES 64
#define BATCH_BYTES (128 * KIB)
/* A ring that stays full for this long has a stopped reader; frames for it are then lost. */
#define STALL_TIME (250 * MILLISECOND)
#define REOPEN_INTERVAL (10 * MILLISECOND)

static void close_outlet(struct outlet *outlet)
{
	list_remove(&outlet->open);
	list_remove(&outlet->written);
	memory_unmap(outlet->writer.ring, FRAME_RING_STRIDE);
	memory_unmap(outlet->header, LANE_RINGS_OFFSET);
	memory_unmap(outlet->process, sizeof(*outlet->process));
	fd_release(&outlet->wake_fd);
	memset(outlet, 0, sizeof(*outlet));
}

static void announce(struct lane_header *header, struct frame_ring *ring, uint32_t sender)
{
	uint64_t *word = &header->senders[sender / 64], bit = 1ULL << sender % 64;

	if (!(load_acquire(word) & bit))
		robust_init(&ring->copying);
	fetch_or(word, bit);
	fetch_add(&header->sender_changes, 1);
}

static COLD int open_outlet(struct link *link, uint32_t lane, struct outlet *outlet)
{
	struct peer_files files;
	int error = link->ops->open_peer(link, lane, &files);

	if (error)
		return error;
	outlet->wake_fd = files.wake;
	outlet->header = memory_map(files.lane, 0, LANE_RINGS_OFFSET);
	outlet->writer.ring =
		memory_map(files.lane, frame_ring_offset(link->lane), FRAME_RING_STRIDE);
	if (files.process >= 0)
		outlet->process = memory_map(files.process, 0, sizeof(*outlet->process));
	fd_release(&files.lane);
	fd_release(&files.process);
	if (!outlet->header || !outlet->writer.ring) {
		close_outlet(outlet);
		return refuse(ENOMEM,
			      "cannot map another process's ring: %m; raise vm.max_map_count");
	}
	frame_writer_init(&outlet->writer, outlet->writer.ring, outlet->header->stamp_secret);
	announce(outlet->header, outlet->writer.ring, link->lane);
	outlet->generation = files.generation;
	list_append(&link->open_outlets, &outlet->open);
	return 0;
}

struct outlet *link_outlet(struct link *link, uint32_t lane)
{
	struct outlet *outlet;
	uint32_t generation;

	if (unlikely(lane >= MAX_LANES))
		return NULL;
	generation = load_acquire(&link->state->lanes[lane].generation);
	outlet = &link->outlets[lane];
	if (unlikely(!generation))
		return NULL;
	if (likely(outlet->generation == generation))
		return outlet;
	if (outlet->generation)
		close_outlet(outlet);
	if (*link->now < outlet->retry_at)
		return NULL;
	if (!open_outlet(link, lane, outlet))
		return outlet;
	outlet->retry_at = *link->now + REOPEN_INTERVAL;
	return NULL;
}

bool shm_has_room(struct link *link, uint32_t lane, uint32_t payload)
{
	struct outlet *outlet = link_outlet(link, lane);

	if (!outlet || likely(frame_writer_has_room(&outlet->writer, payload)))
		return true;
	if (!load_relaxed(&outlet->writer.ring->wants_room))
		exchange(&outlet->writer.ring->wants_room, 1);
	/* Frames that were placed directly woke nobody, and may be what fills the ring. */
	list_append(&link->written_outlets, &outlet->written);
	if (!outlet->full_since || outlet->full_tail != outlet->writer.known_tail) {
		outlet->full_since = *link->now;
		outlet->full_tail = outlet->writer.known_tail;
	}
	return *link->now - outlet->full_since > STALL_TIME;
}

int shm_send(struct link *link, uint32_t lane, const struct envelope *envelope,
	     const struct packet *packet, struct gather *payload)
{
	struct outlet *outlet = link_outlet(link, lane);

	if (unlikely(!outlet))
		return -ENOENT;
	if (unlikely(!frame_writer_has_room(&outlet->writer, packet->length)))
		return -ENOBUFS;
	if (!packet->placed)
		list_append(&link->written_outlets, &outlet->written);
	return frame_write(&outlet->writer, envelope, packet, payload);
}

int shm_send_bytes(struct link *link, uint32_t lane, const struct envelope *envelope,
		   const void *bytes, uint32_t size)
{
	struct iovec vector;
	struct gather payload = gather_from(&vector, bytes, size);

	return shm_send(link, lane, envelope, &(struct packet){ .span = 1, .length = size },
			&payload);
}

void shm_flush(struct link *link)
{
	/* The reader sets its attention and then looks at the ring; we do the reverse. */
	full_fence();
	list_for_each(outlet, &link->written_outlets, struct outlet, written) {
		uint32_t *attention = &outlet->header->attention;

		list_remove(&outlet->written);
		if (load_relaxed(attention) != ATTENTION_POLLING &&
		    exchange(attention, ATTENTION_POLLING) != ATTENTION_POLLING)
			eventfd_signal(outlet->wake_fd);
	}
}

static COLD void find_new_senders(struct link *link)
{
	uint64_t known[LANE_WORDS] = { 0 };

	store_relaxed(&link->sender_changes, load_acquire(&link->header->sender_changes));
	for (uint32_t i = 0; i < link->inlet_count; i++)
		known[link->inlets[i].lane / 64] |= 1ULL << link->inlets[i].lane % 64;
	for (uint32_t lane = 0; lane < MAX_LANES; lane++) {
		if (!((load_acquire(&link->header->senders[lane / 64]) & ~known[lane / 64]) >>
			      lane % 64 &
		      1))
			continue;
		link->inlets[link->inlet_count] =
			(struct inlet){ { (void *)((char *)link->header + frame_ring_offset(lane)),
					  link->header->stamp_secret, 0 },
					lane };
		store_release(&link->inlet_count, link->inlet_count + 1);
	}
}

static bool senders_changed(const struct link *link)
{
	return unlikely(load_relaxed(&link->header->sender_changes) !=
			load_relaxed(&link->sender_changes));
}

bool link_inbox_waiting(const struct link *link)
{
	uint32_t inlets = load_acquire(&link->inlet_count);

	for (uint32_t i = 0; i < inlets; i++)
		if (frame_waiting(&link->inlets[i].reader))
			return true;
	return senders_changed(link);
}

typedef void frame_fn(struct link *link, const struct received_frame *frame, void *context);

static void tell_of_room(struct link *link, struct inlet *inlet)
{
	struct outlet *outlet;

	store_relaxed(&inlet->reader.ring->wants_room, 0);
	outlet = link_outlet(link, inlet->lane);
	if (outlet)
		list_append(&link->written_outlets, &outlet->written);
}

static inline unsigned int poll_inlets(struct link *link, frame_fn *handle, void *context)
{
	unsigned int frames = 0, bytes = 0;
	struct received_frame frame;

	if (senders_changed(link))
		find_new_senders(link);
	/* Each batch starts after the inlet that ended the last, so that none starves. */
	for (uint32_t i = 0; i < link->inlet_count && frames < BATCH_FRAMES && bytes < BATCH_BYTES;
	     i++) {
		struct inlet *inlet = &link->inlets[link->next_inlet];
		unsigned int frames_before = frames;
		int error;

		link->next_inlet =
			link->next_inlet + 1 < link->inlet_count ? link->next_inlet + 1 : 0;
		while (frames < BATCH_FRAMES && bytes < BATCH_BYTES &&
		       (error = frame_read(&inlet->reader, &frame)) != -EAGAIN) {
			if (likely(!error && frame.envelope.device < link->state->device_count))
				handle(link, &frame, context);
			else
				count(link_counters(link, 0), COUNTER_RX_ROCE_ERRORS, 1);
			frame_release(&inlet->reader, &frame);
			frames++;
			bytes += frame.size;
		}
		if (frames != frames_before &&
		    unlikely(load_relaxed(&inlet->reader.ring->wants_room)))
			tell_of_room(link, inlet);
	}
	return frames;
}

static void receive_frame(struct link *link, const struct received_frame *frame, void *context)
{
	if (likely(frame->envelope.kind == FRAME_PACKETS))
		link_arrive(link, &frame->envelope, &frame->packet);
	else if (frame->envelope.kind == FRAME_DATAGRAM)
		link_receive_datagram(link, &frame->envelope, frame->packet.payload,
				      frame->packet.length);
}

unsigned int link_poll_inbox(struct link *link)
{
	return poll_inlets(link, receive_frame, NULL);
}

struct capture_sink {
	capture_fn *record;
	void *context;
};

static void receive_captured(struct link *link, const struct received_frame *frame, void *context)
{
	const struct capture_sink *sink = context;
	const struct packet *packet = &frame->packet;
	uint64_t time;

	if (frame->envelope.kind != FRAME_CAPTURED || packet->length <= sizeof(time))
		return;
	memcpy(&time, packet->payload, sizeof(time));
	sink->record(sink->context, time, packet->payload + sizeof(time),
		     packet->length - sizeof(time));
}

unsigned int link_poll_captured(struct link *link, capture_fn *record, void *context)
{
	return poll_inlets(link, receive_captured, &(struct capture_sink){ record, context });
}

void link_wait_for_copies(struct link *link)
{
	full_fence();
	if (senders_changed(link))
		find_new_senders(link);
	for (uint32_t i = 0; i < link->inlet_count; i++) {
		robust_lock(&link->inlets[i].reader.ring->copying);
		pthread_mutex_unlock(&link->inlets[i].reader.ring->copying);
	}
}

bool link_sweep(struct link *link)
{
	bool again = false;

	list_for_each(outlet, &link->open_outlets, struct outlet, open) {
		struct frame_writer *writer = &outlet->writer;

		if (outlet->generation !=
		    load_relaxed(&link->state->lanes[outlet - link->outlets].generation)) {
			close_outlet(outlet);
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
