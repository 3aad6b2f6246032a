#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "base/guard.h"
#include "link/frame_ring.h"
#include "support/dice.h"
#include "support/unit.h"

#define SECRET 0x1234567890abcdef
#define FRAMES 5000

static struct frame_ring ring;
static struct frame_writer writer;
static struct frame_reader reader;
static struct packet received;
static uint32_t received_size;
static uint8_t memory[2 * MAX_FRAME_PAYLOAD];

static void start(void)
{
	memset(&ring, 0, sizeof(ring));
	frame_writer_init(&writer, &ring, SECRET);
	frame_reader_init(&reader, &ring, SECRET);
	roll_bytes(&(uint64_t){ 1 }, memory, sizeof(memory));
}

/* Everything about a frame follows from its number. */
static struct packet frame_number(uint32_t n)
{
	static const uint8_t opcodes[] = { OP_SEND_ONLY, OP_WRITE_ONLY_IMM,
					   SERVICE_UD | OP_SEND_ONLY };
	uint64_t dice = n;
	uint32_t length = roll(&dice, n % 4 || n % 3 == 2 ? 300 : MAX_FRAME_PAYLOAD + 1);

	return (struct packet){ .opcode = opcodes[n % 3],
				.psn = n,
				.length = length,
				.mtu = KIB,
				.span = max_u64(align_up(length, KIB) / KIB, 1),
				.immediate = n + 1,
				.va = dice,
				.dma_length = n + 2,
				.src_qp = n + 3,
				.payload = memory + n % KIB };
}

static int write_kind(enum frame_kind kind, struct packet frame)
{
	if (!frame_writer_has_room(&writer, frame.placed ? 0 : frame.length))
		return -ENOSPC;
	return frame_write(&writer, kind, &frame, GATHER(frame.payload, frame.length));
}

static int write_frame(struct packet frame)
{
	return write_kind(FRAME_PACKETS, frame);
}

static int read_frame(void)
{
	return frame_read(&reader, &received, &received_size);
}

static void expect_frame(uint32_t n)
{
	struct packet frame = frame_number(n);
	int kind;

	while ((kind = read_frame()) == -EAGAIN)
		sched_yield();
	assert_int_equal(kind, FRAME_PACKETS);
	assert_int_equal(received.psn, n);
	assert_int_equal(received.opcode, frame.opcode);
	assert_int_equal(received.span, frame.span);
	assert_int_equal(received.length, frame.length);
	assert_int_equal(received.immediate, frame.immediate);
	assert_true(!memcmp(received.payload, frame.payload, frame.length));
	if (opcode_traits(frame.opcode) & HAS_RETH)
		assert_true(received.va == frame.va && received.dma_length == frame.dma_length);
	if (opcode_traits(frame.opcode) & HAS_DETH)
		assert_int_equal(received.src_qp, frame.src_qp);
	frame_release(&reader, received_size);
}

static void *produce(void *argument)
{
	for (uint32_t n = 0; n < FRAMES; n++)
		while (write_frame(frame_number(n)))
			sched_yield();
	return NULL;
}

TEST(frames_pass_intact_between_threads)
{
	pthread_t thread;

	start();
	assert_int_equal(pthread_create(&thread, NULL, produce, NULL), 0);
	for (uint32_t n = 0; n < FRAMES; n++)
		expect_frame(n);
	pthread_join(thread, NULL);
	assert_int_equal(read_frame(), -EAGAIN);
}

TEST(a_new_producer_carries_on_however_full_the_ring_is)
{
	uint32_t written = 0, read = 0;
	uint64_t dice = 1;

	start();
	while (read < FRAMES) {
		uint64_t head;

		while (roll(&dice, 100) && !write_frame(frame_number(written)))
			written++;
		head = writer.head;
		frame_writer_init(&writer, &ring, SECRET);
		assert_int_equal(writer.head, head);
		for (uint32_t n = roll(&dice, written - read + 1); n; n--)
			expect_frame(read++);
	}
}

TEST(an_unreadable_payload_leaves_no_frame)
{
	struct packet frame = frame_number(1);

	start();
	guard_install(sigaction);
	frame.payload =
		mmap(NULL, MAX_FRAME_PAYLOAD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_int_equal(write_frame(frame), -EFAULT);
	assert_false(frame_waiting(&reader));
	assert_int_equal(write_frame(frame_number(2)), 0);
	expect_frame(2);
}

TEST(a_small_write_and_a_placed_one_take_one_cache_line)
{
	struct packet frame = { .opcode = OP_WRITE_ONLY, .psn = 1, .span = 1, .length = 8 };

	start();
	frame.payload = memory;
	assert_int_equal(write_frame(frame), 0);
	assert_int_equal(writer.head, 64);
	frame = (struct packet){ .opcode = OP_WRITE_ONLY,
				 .psn = 1,
				 .placed = true,
				 .span = 1024,
				 .mtu = KIB,
				 .length = MIB };
	assert_int_equal(write_frame(frame), 0);
	assert_int_equal(writer.head, 128);
}

TEST(a_frame_that_contradicts_itself_is_skipped)
{
	static const struct packet frames[] = {
		{ .opcode = OP_SEND_ONLY, .span = 0 },
		{ .opcode = OP_SEND_ONLY, .span = 1, .length = MAX_MTU + 1 },
		{ .opcode = OP_SEND_ONLY, .span = 2, .mtu = KIB, .length = KIB },
		{ .opcode = OP_SEND_ONLY, .span = 2, .mtu = KIB, .length = 2 * KIB + 1 },
		{ .opcode = OP_ACKNOWLEDGE, .span = 2, .mtu = KIB, .length = 2 * KIB },
		{ .opcode = SERVICE_UD | OP_SEND_ONLY, .span = 2, .mtu = KIB, .length = 2 * KIB },
		{ .opcode = OP_SEND_ONLY, .span = 1, .placed = true },
	};

	start();
	for_each_row(row, frames)
	{
		struct packet frame = *row;

		frame.payload = memory;
		assert_int_equal(write_frame(frame), 0);
		assert_int_equal(write_frame(frame_number(1)), 0);
		assert_int_equal(read_frame(), -EBADMSG);
		frame_release(&reader, received_size);
		expect_frame(1);
	}
}

TEST(a_frame_of_no_known_kind_is_skipped)
{
	start();
	for (unsigned int kind = FRAME_ENVELOPE; kind < 8; kind++) {
		struct packet frame = frame_number(1);

		frame.placed = kind < FRAME_WRAP; /* which only packets may be */
		assert_int_equal(write_kind(kind, frame), 0);
		assert_int_equal(write_frame(frame_number(2)), 0);
		assert_int_equal(read_frame(), -EBADMSG);
		frame_release(&reader, received_size);
		expect_frame(2);
	}
}

TEST(a_frame_cannot_reach_past_the_rings_end)
{
	static const uint32_t lengths[] = { FRAME_RING_SIZE, 1U << 31, UINT32_MAX };

	for_each_row(length, lengths)
	{
		start();
		assert_int_equal(write_kind(FRAME_DATAGRAM, frame_number(1)), 0);
		((struct packet *)(ring.bytes + sizeof(uint64_t)))->length = *length;
		assert_int_equal(read_frame(), -EBADMSG);
		assert_int_equal(received_size, FRAME_RING_SIZE);
		frame_release(&reader, received_size);
		assert_int_equal(read_frame(), -EAGAIN);
	}
}

TEST(room_for_a_frame_is_room_for_its_envelope_too_at_any_place)
{
	uint32_t written = 0, read = 0;

	start();
	while (reader.tail < 200ULL * FRAME_RING_SIZE) {
		struct packet frame = frame_number(written), envelope = { .length = 48 };

		if (!frame_writer_has_room(&writer, frame.length)) {
			assert_int_equal(read_frame(), FRAME_ENVELOPE);
			frame_release(&reader, received_size);
			expect_frame(read++);
			continue;
		}
		frame_write(&writer, FRAME_ENVELOPE, &envelope, GATHER(memory, 48));
		frame_write(&writer, FRAME_PACKETS, &frame, GATHER(frame.payload, frame.length));
		assert_true(writer.head - reader.tail <= FRAME_RING_SIZE);
		written++;
	}
}

RUN_TESTS(CASE(frames_pass_intact_between_threads),
	  CASE(a_new_producer_carries_on_however_full_the_ring_is),
	  CASE(an_unreadable_payload_leaves_no_frame),
	  CASE(a_small_write_and_a_placed_one_take_one_cache_line),
	  CASE(a_frame_that_contradicts_itself_is_skipped),
	  CASE(a_frame_of_no_known_kind_is_skipped), CASE(a_frame_cannot_reach_past_the_rings_end),
	  CASE(room_for_a_frame_is_room_for_its_envelope_too_at_any_place))
