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

/* A copy that the ring's producer makes straight into the consumer's memory; see direct.h. */
struct direct_copy {
	uint32_t serial; /* odd while one is under way */
	int32_t pid, tid;
	uint32_t rkey, dest_qpn;
	struct iovec source; /* the kernel reads this; the consumer revokes it by a length of 0 */
};

struct frame_ring {
	uint64_t tail CACHE_ALIGNED;
	uint32_t wants_room CACHE_ALIGNED;
	struct direct_copy copy CACHE_ALIGNED;
	uint8_t bytes[FRAME_RING_SIZE] __attribute__((aligned(4096)));
};

#define FRAME_RING_STRIDE (FRAME_RING_SIZE + MAP_GRANULE)
#define LANE_FILE_SIZE (LANE_RINGS_OFFSET + MAX_LANES * FRAME_RING_STRIDE)

/* Where a sender's ring lies in a lane's file. */
static inline off_t frame_ring_offset(uint32_t sender)
{
	return (off_t)(LANE_RINGS_OFFSET + sender * FRAME_RING_STRIDE);
}

/* All but the first use only the packet's payload and length. */
enum frame_kind {
	FRAME_PACKETS,
	FRAME_ENVELOPE, /* the addresses of the frames that follow */
	FRAME_DATAGRAM, /* a UDP payload whose ICRC is still to be checked */
	FRAME_CAPTURED, /* a time, and a packet from its IP header on */
	FRAME_WRAP,	/* the ring's own: the next frame is at its start */
};

struct frame_writer {
	struct frame_ring *ring;
	uint64_t secret;
	uint64_t head, known_tail;
	uint64_t ready_until; /* before this position, any one packet fits without a wrap */
};

struct frame_reader {
	struct frame_ring *ring;
	uint64_t secret;
	uint64_t tail;
	const uint8_t *frame; /* at the tail */
	uint64_t stamp;	      /* that makes it valid */
};

/* Takes over from the ring's last producer, if it had one. */
void frame_writer_init(struct frame_writer *writer, struct frame_ring *ring, uint64_t secret);
/* Whether a frame of this much payload is sure to fit, after an envelope. */
bool frame_writer_has_room(struct frame_writer *writer, uint32_t payload);
/* Needs room. Returns -EFAULT, having sent nothing, if the payload cannot be read. */
int frame_write(struct frame_writer *writer, enum frame_kind kind, const struct packet *packet,
		struct gather *payload);
/* Returns false if the ring is too full for frame_writer_is_ready(). */
bool frame_writer_make_ready(struct frame_writer *writer);
/* For predicted.h, on a writer that is ready. Returns -EFAULT likewise. */
int frame_write_predicted(struct frame_writer *writer, const struct packet *packet);

static inline bool frame_writer_is_ready(const struct frame_writer *writer)
{
	return writer->head < writer->ready_until;
}

void frame_reader_init(struct frame_reader *reader, struct frame_ring *ring, uint64_t secret);
/* Safe for any thread. */
bool frame_waiting(const struct frame_reader *reader);
/*
 * Returns the kind of the next frame, -EAGAIN if none waits, or -EBADMSG for a malformed one. Both
 * a good and a bad frame must be released by their `*size`.
 */
int frame_read(struct frame_reader *reader, struct packet *packet, uint32_t *size);
void frame_release(struct frame_reader *reader, uint32_t size);
/* For predicted.h, while a frame waits. */
uint8_t frame_opcode(const struct frame_reader *reader);
bool frame_read_predicted(const struct frame_reader *reader, uint8_t opcode, struct packet *packet);
void frame_pass_predicted(struct frame_reader *reader, const struct packet *packet);
/* Gives the room of those frames back to the producer. */
void frame_release_passed(struct frame_reader *reader);
