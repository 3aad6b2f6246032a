#include <dlfcn.h>

#include "link/direct.h"
#include "traffic.h"

#define RKEY 0x1234
#define IOVA 0x5000

static char target[16];
static struct direct_memo memo;
static struct qp_summary *responder;
static struct key_entry *region;
static void (*during_copy)(void);

static long copy_across(const struct iovec *source, const struct iovec *targets, long count)
{
	long copied = 0;

	if (during_copy)
		during_copy();
	for (; count && source->iov_len; copied += targets++->iov_len, count--)
		memcpy(targets->iov_base, (char *)source->iov_base + copied, targets->iov_len);
	return copied;
}

/* Stands in for libc's, so that something can happen between a sender's checks and its copy. */
__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	void *words[6];
	va_list arguments;

	va_start(arguments, number);
	for_each_row(word, words) *word = va_arg(arguments, void *);
	va_end(arguments);
	if (number == SYS_process_vm_writev)
		return copy_across(words[1], words[3], (long)words[4]);
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* Bob is another process, whose program watches its memory. */
static void start_watching(void)
{
	struct key_table *keys;

	start();
	memset(target, 0, sizeof(target));
	memo = (struct direct_memo){ 0 };
	during_copy = NULL;
	alice->header->pid_namespace = bob->header->pid_namespace = 1;
	bob->header->pid++;
	memcpy(&bob->header->alive, &bob->header->pid,
	       sizeof(pid_t)); /* held, as a futex says it */
	link_set_attention(bob->link, ATTENTION_WATCHING);
	responder = bob->header->summaries;
	*responder = (struct qp_summary){ .qpn = bob->qpn,
					  .device = 1,
					  .type = IBV_QPT_RC,
					  .state = IBV_QPS_RTS,
					  .epoch = 1,
					  .access = IBV_ACCESS_REMOTE_WRITE,
					  .mtu = TEST_MTU,
					  .dest_qpn = alice->qpn,
					  .sgid = alice->path.flow.dgid,
					  .dgid = alice->path.flow.sgid };
	keys = &route_between(alice, bob)->outlet->process->keys;
	keys->slots[key_slot(RKEY)] = 1;
	region = &keys->entries[1];
	*region = (struct key_entry){ .key = RKEY,
				      .valid = true,
				      .access = IBV_ACCESS_REMOTE_WRITE,
				      .iova = IOVA,
				      .length = sizeof(target),
				      .address = (uintptr_t)target };
}

static bool write_directly(uint32_t psn)
{
	struct iovec source = { "fifteen letters", sizeof(target) };
	struct packet frame = { .opcode = OP_WRITE_ONLY,
				.span = 1,
				.dest_qp = bob->qpn,
				.psn = psn,
				.length = sizeof(target),
				.va = IOVA,
				.rkey = RKEY };
	struct route *route = route_between(alice, bob);
	bool copied = direct_is_useful(alice->link, route) &&
		      direct_write(alice->link, route, &memo, &frame, &source);

	link_flush(alice->link);
	assert_string_equal(target, copied ? source.iov_base : "");
	memset(target, 0, sizeof(target));
	return copied;
}

TEST(copies_in_sequence_land_and_wake_nobody)
{
	start_watching();
	assert_true(write_directly(0));
	assert_true(write_directly(1));
	assert_false(write_directly(3));
	assert_int_equal(wake_ups(bob), 0);
	expect_arrivals(bob, "0 1");
	assert_true(arrivals[0].packet.placed && arrivals[1].packet.placed);
	assert_int_equal(counted(alice, 0, COUNTER_TX_BYTES), counted(bob, 1, COUNTER_RX_BYTES));
}

#define expect_refusal_after(change)             \
	do {                                     \
		start_watching();                \
		change;                          \
		assert_false(write_directly(0)); \
		expect_arrivals(bob, "");        \
	} while (0)

TEST(what_the_responder_would_refuse_is_not_copied)
{
	expect_refusal_after(region->displaced = true);
	expect_refusal_after(region->reorders_left = 1);
	expect_refusal_after(responder->rq_psn++);
	expect_refusal_after(responder->state = IBV_QPS_ERR);
	expect_refusal_after(responder->access = 0);
	expect_refusal_after(responder->dest_qpn++);
	expect_refusal_after(responder->pd++);
	expect_refusal_after(region->length--);
	expect_refusal_after(region->access = IBV_ACCESS_REMOTE_READ);
	expect_refusal_after(region->kind = KEY_MW_TYPE_1);
	expect_refusal_after(set_port(1, false));
	expect_refusal_after(impose_rule("drop"));
	expect_refusal_after(link_set_attention(bob->link, ATTENTION_POLLING));
}

static void take_ports_down(void)
{
	set_port(0, false);
	set_port(1, false);
}

static void drop_everything(void)
{
	impose_rule("drop,direction=both");
}

TEST(the_notice_arrives_whatever_happens_during_the_copy)
{
	void (*const mishaps[])(void) = { take_ports_down, drop_everything };

	for_each_row(mishap, mishaps)
	{
		start_watching();
		during_copy = *mishap;
		assert_true(write_directly(0));
		expect_arrivals(bob, "0");
		assert_true(arrivals[0].packet.placed);
	}
}

static void fall_asleep(void)
{
	link_set_attention(bob->link, ATTENTION_ASLEEP);
}

TEST(a_reader_that_fell_asleep_meanwhile_is_woken_for_the_notice)
{
	start_watching();
	during_copy = fall_asleep;
	assert_true(write_directly(0));
	assert_int_equal(wake_ups(bob), 1);
}

RUN_TESTS(CASE(copies_in_sequence_land_and_wake_nobody),
	  CASE(what_the_responder_would_refuse_is_not_copied),
	  CASE(the_notice_arrives_whatever_happens_during_the_copy),
	  CASE(a_reader_that_fell_asleep_meanwhile_is_woken_for_the_notice))
