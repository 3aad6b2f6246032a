/*
 * A ring of frames in shared memory, with one producer and one consumer.
 *
 * A frame is valid once its stamp matches its position, so the consumer watches the frame's own
 * cache line, and a producer that dies in mid-frame leaves nothing behind.
 */
#pragma once

#include "base/gather.h"
#include "device/summary.h"
#include "wire/packet.h"

/* Any smaller, and a line that the sender writes again is still in the reader's cache. */
#define FRAME_RING_SIZE (512 * KIB)
#define MAX_FRAME_PAYLOAD (32 * KIB)

struct frame_ring {
	uint64_t tail CACHE_ALIGNED;
	uint32_t wants_room CACHE_ALIGNED;
	/* Robust. The producer holds it while it copies straight into the consumer's memory. */
	pthread_mutex_t copying CACHE_ALIGNED;
	uint8_t bytes[FRAME_RING_SIZE] __attribute__((aligned(4096)));
};

#define FRAME_RING_STRIDE (FRAME_RING_SIZE + MAP_GRANULE)
#define LANE_FILE_SIZE (LANE_RINGS_OFFSET + MAX_LANES * FRAME_RING_STRIDE)

/* Where a sender's ring lies in a lane's file. */
static inline off_t frame_ring_offset(uint32_t sender)
{
	return (off_t)(LANE_RINGS_OFFSET + sender * FRAME_RING_STRIDE);
}

enum frame_kind {
	FRAME_PACKETS,
	FRAME_DATAGRAM, /* a UDP payload whose ICRC is still to be checked */
	FRAME_CAPTURED, /* a time, and a packet from its IP header on */
};

/* How a frame travels. The last two kinds use only the packet's payload and length. */
struct envelope {
	enum frame_kind kind;
	uint8_t device; /* that receives it */
	uint8_t member;
	const struct flow *flow;
};

struct frame_writer {
	struct frame_ring *ring;
	uint64_t secret;
	uint64_t head, known_tail;
};

struct frame_reader {
	struct frame_ring *ring;
	uint64_t secret;
	uint64_t tail;
};

struct received_frame {
	struct envelope envelope;
	struct flow flow;
	struct packet packet;
	uint32_t size;
};

/* Takes over from the ring's last producer, if it had one. */
void frame_writer_init(struct frame_writer *writer, struct frame_ring *ring, uint64_t secret);
/* Whether frames of this much payload in all are sure to fit. */
bool frame_writer_has_room(struct frame_writer *writer, uint32_t payload);
/* Needs room. Returns -EFAULT, having sent nothing, if the payload cannot be read. */
int frame_write(struct frame_writer *writer, const struct envelope *envelope,
		const struct packet *packet, struct gather *payload);

static inline uint64_t frame_stamp(uint64_t secret, uint64_t position)
{
	return (secret | 1) ^ position;
}

static inline bool frame_waiting(const struct frame_reader *reader)
{
	uint64_t tail = load_relaxed(&reader->tail);
	const uint64_t *stamp = (const void *)&reader->ring->bytes[tail % FRAME_RING_SIZE];

	return load_acquire(stamp) == frame_stamp(reader->secret, tail);
}

/* Returns -EAGAIN if no frame waits, and -EBADMSG for a malformed one, which must be released. */
int frame_read(struct frame_reader *reader, struct received_frame *frame);
void frame_release(struct frame_reader *reader, const struct received_frame *frame);
