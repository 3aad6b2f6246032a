/* Processes that each connect to every other, and swap a checked message. */
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/pattern.h"
#include "scale.h"

enum {
	MOST_PROCESSES = 128,
	MESSAGE_BYTES = 256
};

/* Shared by all of them. */
static struct meeting {
	atomic_int arrivals;
	struct endpoint_address addresses[MOST_PROCESSES][MOST_PROCESSES];
} * meeting;

struct member {
	int index, count, barriers;
	struct ibv_cq *cq;
	struct ibv_mr *mr; /* a slot for each sender; our own holds what we send */
	struct endpoint *towards[MOST_PROCESSES];
};

static void barrier(struct member *member)
{
	member->barriers++;
	meeting->arrivals++;
	WAIT_UNTIL(meeting->arrivals >= member->barriers * member->count);
}

static struct ibv_sge slot(const struct member *member, int sender)
{
	return region_sge(member->mr, sender * MESSAGE_BYTES, MESSAGE_BYTES);
}

static int nth_peer(const struct member *member, int nth)
{
	return (member->index + nth) % member->count;
}

static void connect_all(struct member *member)
{
	struct adapter *adapter = scale_open();

	member->cq = NOT_NULL(ibv_create_cq(adapter->context, 2 * member->count, NULL, NULL, 0));
	member->mr = region_create(adapter->pd, member->count * MESSAGE_BYTES, ACCESS_ALL);
	for (int nth = 1; nth < member->count; nth++) {
		int peer = nth_peer(member, nth);

		member->towards[peer] = small_endpoint(adapter, member->cq);
		meeting->addresses[member->index][peer] = endpoint_address(member->towards[peer]);
	}
	barrier(member);
	for (int nth = 1; nth < member->count; nth++) {
		int peer = nth_peer(member, nth);
		struct ibv_sge sge = slot(member, peer);

		endpoint_connect(member->towards[peer], meeting->addresses[peer][member->index]);
		CHECK_OK(work_receive(member->towards[peer], 0, &sge, 1));
	}
	barrier(member);
}

static void exchange(struct member *member)
{
	struct ibv_sge sge = slot(member, member->index);

	pattern_fill((void *)(uintptr_t)sge.addr, MESSAGE_BYTES, member->index);
	for (int nth = 1; nth < member->count; nth++) {
		struct endpoint *endpoint = member->towards[nth_peer(member, nth)];
		struct ibv_send_wr wr = work_request(endpoint, IBV_WR_SEND, &sge);

		CHECK_OK(work_post(endpoint, &wr));
	}
	for (int i = 0; i < 2 * (member->count - 1); i++)
		SUCCESS(member->cq);
	for (int sender = 0; sender < member->count; sender++)
		pattern_check(region_at(member->mr, sender * MESSAGE_BYTES), MESSAGE_BYTES, sender);
	barrier(member);
}

static _Noreturn void take_part(int index, int count, bool hold)
{
	struct member member = { .index = index, .count = count };

	connect_all(&member);
	exchange(&member);
	if (hold) {
		puts("holding");
		sleep(PATIENCE_SECONDS);
	}
	_exit(0);
}

static void run_members(int count, bool hold)
{
	int status;

	CHECK(count <= MOST_PROCESSES);
	meeting = mmap(NULL, sizeof(*meeting), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	CHECK(meeting != MAP_FAILED);
	for (int i = 0; i < count; i++) {
		pid_t child = fork();

		CHECK(child >= 0);
		if (!child)
			take_part(i, count, hold);
	}
	/* Each child's own waits are bounded. */
	while (wait(&status) > 0)
		CHECK_OK(status);
}

void measure_all_to_all(const char *unused, int count)
{
	double start = now_seconds();

	run_members(count, false);
	scale_report(now_seconds() - start);
}

void hold_all_to_all(const char *unused, int count)
{
	run_members(count, true);
}
