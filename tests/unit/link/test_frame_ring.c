#include <pthread.h>
#include <sched.h>

#include "link/frame_ring.h"
#include "support/dice.h"
#include "support/expect.h"
#include "support/flows.h"

#define SECRET 0x1234567890abcdef
#define FRAMES 5000

static struct frame_ring ring;
static struct frame_writer writer;
static struct frame_reader reader;
static struct received_frame received;

static void start(void)
{
	memset(&ring, 0, sizeof(ring));
	frame_writer_init(&writer, &ring, SECRET);
	reader = (struct frame_reader){ &ring, SECRET, 0 };
	pair_create();
	fill(&a, 0, 2 * MAX_FRAME_PAYLOAD);
}

/* Everything about a frame follows from its number. */
static struct packet frame_number(uint32_t n)
{
	uint64_t dice = n;
	uint32_t length = roll(&dice, n % 4 ? 300 : MAX_FRAME_PAYLOAD + 1);

	return (struct packet){ .opcode = n % 2 ? OP_WRITE_ONLY_IMM : OP_SEND_ONLY,
				.psn = n,
				.length = length,
				.mtu = KIB,
				.span = max_u64(align_up(length, KIB) / KIB, 1),
				.payload = a.memory + n % KIB };
}

static int write_frame(struct packet frame)
{
	struct flow flow = sample_flow(frame.psn % 3 == 0);
	struct iovec piece = { (void *)frame.payload, frame.length };

	if (!frame_writer_has_room(&writer, frame.placed ? 0 : frame.length))
		return -ENOSPC;
	return frame_write(&writer, &(struct envelope){ FRAME_PACKETS, 3, 5, &flow }, &frame,
			   &(struct gather){ &piece });
}

static void expect_frame(uint32_t n)
{
	struct packet frame = frame_number(n);
	struct flow flow = sample_flow(n % 3 == 0);
	int error;

	while ((error = frame_read(&reader, &received)) == -EAGAIN)
		sched_yield();
	assert_int_equal(error, 0);
	assert_int_equal(received.packet.psn, n);
	assert_int_equal(received.packet.opcode, frame.opcode);
	assert_int_equal(received.packet.span, frame.span);
	assert_int_equal(received.packet.length, frame.length);
	assert_true(!memcmp(received.packet.payload, frame.payload, frame.length));
	assert_true(received.envelope.device == 3 && received.envelope.member == 5);
	flow.source_port = 0;
	assert_memory_equal(&received.flow, &flow, sizeof(flow));
	frame_release(&reader, &received);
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
	assert_int_equal(frame_read(&reader, &received), -EAGAIN);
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
	revoke_page(&b, 0);
	frame.payload = b.memory;
	assert_int_equal(write_frame(frame), -EFAULT);
	assert_false(frame_waiting(&reader));
	assert_int_equal(write_frame(frame_number(2)), 0);
	expect_frame(2);
}

TEST(a_small_write_and_a_placed_one_take_one_cache_line)
{
	struct packet frame = { .opcode = OP_WRITE_ONLY, .psn = 1, .span = 1, .length = 8 };

	start();
	frame.payload = a.memory;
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

		frame.payload = a.memory;
		assert_int_equal(write_frame(frame), 0);
		assert_int_equal(write_frame(frame_number(1)), 0);
		assert_int_equal(frame_read(&reader, &received), -EBADMSG);
		frame_release(&reader, &received);
		expect_frame(1);
	}
}

RUN_PAIR_TESTS(CASE(frames_pass_intact_between_threads),
	       CASE(a_new_producer_carries_on_however_full_the_ring_is),
	       CASE(an_unreadable_payload_leaves_no_frame),
	       CASE(a_small_write_and_a_placed_one_take_one_cache_line),
	       CASE(a_frame_that_contradicts_itself_is_skipped))
