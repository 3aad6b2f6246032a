/*
 * The server registers a buffer, gets other pages at its address, and goes on with the old key;
 * the cure is to register again. For each way of doing so it prints how many bytes of each kind of
 * access missed the buffer that it now has.
 *
 * Words: the ways to try, or `all`; `on-demand`; `window`, for the client to use one; `ucx-first`
 * and `ucx-later`, for UCX's memory hooks before or after the first registration; `userfaultfd`,
 * for one to watch each buffer.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "hazards.h"
#include "monitor.h"
#include "replace.h"

#define OFFSET 104 /* of the region in the buffer, so that packets straddle pages */
#define LENGTH (BUFFER_SIZE - OFFSET)
#define PROBE (96 * 1024UL) /* where the small accesses go */
#define WORD sizeof(uint64_t)
#define UCM_EVENT_VM_UNMAPPED (1 << 17)

enum filler {
	OLD = 1,
	NEW,
	WRITTEN,
	SENT,
};

struct misses {
	size_t read, sent, written, received, small_write, atomic;
};

static unsigned int ucx_events;

static void count_ucx_event(int type, void *event, void *argument)
{
	ucx_events++;
}

static void install_ucx_hooks(void)
{
	void *library = NOT_NULL(dlopen("libucs.so.0", RTLD_NOW | RTLD_GLOBAL));
	int (*set_handler)(int events, int priority, void *handler, void *argument) =
		NOT_NULL(dlsym(library, "ucm_set_event_handler"));

	CHECK_OK((int8_t)set_handler(UCM_EVENT_VM_UNMAPPED, 0, count_ucx_event, NULL));
}

/* Any byte that is not `expected` must be `otherwise`. */
static size_t count_others(const uint8_t *bytes, size_t length, int expected, int otherwise)
{
	size_t count = 0;

	for (size_t i = 0; i < length; i++) {
		if (bytes[i] == expected)
			continue;
		CHECK_EQ(bytes[i], otherwise);
		count++;
	}
	return count;
}

static void transfer(struct side *side, enum ibv_wr_opcode opcode, struct ibv_sge sge,
		     struct remote remote)
{
	post(side, opcode, sge, remote);
	SUCCESS(side->cq);
}

static struct ibv_mr *register_buffer(struct side *side, char *buffer)
{
	return NOT_NULL(
		ibv_reg_mr(side->adapter->pd, buffer + OFFSET, LENGTH,
			   ACCESS_ALL | (has_word(side, "on-demand") ? IBV_ACCESS_ON_DEMAND : 0)));
}

static struct ibv_mw *open_window(struct side *side, struct ibv_mr *mr)
{
	struct ibv_mw *mw = NOT_NULL(ibv_alloc_mw(side->adapter->pd, IBV_MW_TYPE_2));
	struct ibv_send_wr bind = work_bind(mw, ibv_inc_rkey(mw->rkey), mr);

	CHECK_OK(work_post(side->endpoint, &bind));
	SUCCESS(side->cq);
	mw->rkey = bind.bind_mw.rkey;
	return mw;
}

/* Lets the client do its part, and says how much of the region then lacks the filler. */
static size_t misses_after_client(struct side *side, struct ibv_mr *mr, size_t offset,
				  size_t length, int filler)
{
	size_t misses;

	rendezvous_barrier(side->socket);
	rendezvous_barrier(side->socket);
	misses = count_others(region_at(mr, offset), length, filler, NEW);
	memset(mr->addr, NEW, LENGTH);
	return misses;
}

static struct misses serve(struct side *side, struct ibv_mr *mr, uint32_t rkey)
{
	struct misses misses = { 0 };

	share(side, &(struct ibv_mr){ .addr = mr->addr, .rkey = rkey });
	transfer(side, IBV_WR_SEND, region_sge(mr, 0, LENGTH), (struct remote){ 0 });
	rendezvous_swap(side->socket, &misses, &misses, sizeof(misses));
	misses.small_write = misses_after_client(side, mr, PROBE, WORD, WRITTEN);
	misses.written = misses_after_client(side, mr, 0, LENGTH, WRITTEN);
	post_receive(side, region_sge(mr, 0, LENGTH));
	misses.received = misses_after_client(side, mr, 0, LENGTH, SENT);
	SUCCESS(side->cq);
	misses.atomic = misses_after_client(side, mr, PROBE, 1, NEW + 1);
	return misses;
}

static void act(struct side *side, enum ibv_wr_opcode opcode, struct ibv_sge sge,
		struct remote remote)
{
	rendezvous_barrier(side->socket);
	transfer(side, opcode, sge, remote);
	rendezvous_barrier(side->socket);
}

static void be_client(struct side *side, struct ibv_mr *mr)
{
	struct ibv_sge all = region_sge(mr, 0, LENGTH), word = region_sge(mr, 0, WORD);
	struct misses misses = { 0 }, unused;
	struct remote remote, probe;

	post_receive(side, all);
	probe = remote = share(side, mr);
	probe.address += PROBE;
	SUCCESS(side->cq);
	misses.sent = count_others(mr->addr, LENGTH, NEW, OLD);
	transfer(side, IBV_WR_RDMA_READ, all, remote);
	misses.read = count_others(mr->addr, LENGTH, NEW, OLD);
	rendezvous_swap(side->socket, &misses, &unused, sizeof(misses));

	memset(mr->addr, WRITTEN, LENGTH);
	act(side, IBV_WR_RDMA_WRITE, word, probe);
	rendezvous_barrier(side->socket);
	transfer(side, IBV_WR_RDMA_WRITE, all, remote);
	memset(mr->addr, 0, LENGTH);
	transfer(side, IBV_WR_RDMA_READ, all, remote);
	filler_check(mr->addr, LENGTH, WRITTEN); /* wherever it went, the region has it */
	rendezvous_barrier(side->socket);
	memset(mr->addr, SENT, LENGTH);
	act(side, IBV_WR_SEND, all, remote);
	act(side, IBV_WR_ATOMIC_FETCH_AND_ADD, word, probe);
}

static void be_server(struct side *side, const struct way *way)
{
	char *buffer = way->obtain();
	struct ibv_mr *mr = register_buffer(side, buffer);
	struct ibv_mw *mw = has_word(side, "window") ? open_window(side, mr) : NULL;
	struct misses misses;

	if (has_word(side, "ucx-later") && way == ways)
		install_ucx_hooks();
	if (has_word(side, "userfaultfd"))
		monitor_watch(buffer, BUFFER_SIZE);
	memset(buffer, OLD, BUFFER_SIZE);
	ucx_events = 0;
	way->replace(buffer);
	memset(buffer, NEW, BUFFER_SIZE);
	if (ucx_events)
		printf("UCX heard of %s\n", way->name);
	if (!side->buggy) {
		CHECK_OK(ibv_dereg_mr(mr));
		mr = register_buffer(side, buffer);
	}
	misses = serve(side, mr, mw ? mw->rkey : mr->rkey);
	printf("%s: read %zu, sent %zu, written %zu, received %zu, small %zu, atomic %zu\n",
	       way->name, misses.read, misses.sent, misses.written, misses.received,
	       misses.small_write, misses.atomic);
	CHECK_OK(mw ? ibv_dealloc_mw(mw) : 0);
	CHECK_OK(ibv_dereg_mr(mr));
}

void run_stale(struct side *side)
{
	struct ibv_mr *mr =
		side->server ? NULL : region_create(side->adapter->pd, LENGTH, ACCESS_ALL);

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (has_word(side, "ucx-first"))
		install_ucx_hooks();
	for (const struct way *way = ways; way->name; way++) {
		if (!has_word(side, "all") && !has_word(side, way->name))
			continue;
		if (mr)
			be_client(side, mr);
		else
			be_server(side, way);
	}
}
