/* What many idle QPs or MRs cost: time to make, memory, and latency for a busy QP. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/rendezvous.h"
#include "scale.h"

enum {
	MR_BYTES = 64,
	MESSAGE_BYTES = 8,
	BATCH = 100,
	MOST_BATCHES = 2000
};

static struct ibv_cq *create_cq(struct adapter *adapter)
{
	return NOT_NULL(ibv_create_cq(adapter->context, 16, NULL, NULL, 0));
}

/* The QPs are in RTS and on the given CQ, as the quiet connections of a server would be. */
static void create_idle(struct adapter *adapter, struct ibv_cq *cq, const char *kind, int count)
{
	char *memory = pages_map((size_t)(count + 1) * MR_BYTES);
	bool qps = !strcmp(kind, "qp");

	CHECK(qps || !strcmp(kind, "mr"));
	for (int i = 0; i < count; i++) {
		if (qps) {
			struct endpoint *endpoint = small_endpoint(adapter, cq);

			endpoint_connect(endpoint, endpoint_address(endpoint));
		} else {
			NOT_NULL(ibv_reg_mr(adapter->pd, memory + i * MR_BYTES, MR_BYTES,
					    ACCESS_ALL));
		}
	}
}

void measure_creation(const char *kind, int count)
{
	struct adapter *adapter = scale_open();
	struct ibv_cq *cq = create_cq(adapter);
	double start;

	/* The first one pays for starting the engine, which would flatter a short run's peer. */
	create_idle(adapter, cq, kind, 1);
	start = now_seconds();
	create_idle(adapter, cq, kind, count);
	scale_report((now_seconds() - start) * 1e3);
}

/* The rings are the mappings of the device's descriptor. */
static long bytes_beyond_rings(struct adapter *adapter)
{
	FILE *maps = NOT_NULL(fopen("/proc/self/smaps", "r"));
	char line[PATH_MAX], rings[PATH_MAX] = "";
	unsigned long from, to;
	long total = 0, kib;
	bool is_ring = false;

	snprintf(line, sizeof(line), "/proc/self/fd/%d", adapter->context->cmd_fd);
	CHECK(readlink(line, rings, sizeof(rings) - 1) > 0);
	while (fgets(line, sizeof(line), maps)) {
		if (sscanf(line, "%lx-%lx", &from, &to) == 2)
			is_ring = strstr(line, rings);
		else if (!is_ring && sscanf(line, "Rss: %ld", &kib) == 1)
			total += kib * 1024;
	}
	fclose(maps);
	return total;
}

void measure_memory(const char *kind, int count)
{
	struct adapter *adapter = scale_open();
	struct ibv_cq *cq = create_cq(adapter);
	long before = bytes_beyond_rings(adapter);

	create_idle(adapter, cq, kind, count);
	scale_report((double)(bytes_beyond_rings(adapter) - before) / count);
}

/* Spins, because giving way would cost more than the latency that is measured. */
static void await_message(struct endpoint *endpoint, struct ibv_sge *sge)
{
	double deadline = 0;
	struct ibv_wc wc;

	for (unsigned int spins = 1;; spins++) {
		if (ibv_poll_cq(endpoint->recv_cq, 1, &wc)) {
			CHECK_EQ(wc.status, IBV_WC_SUCCESS);
			if (wc.opcode == IBV_WC_RECV)
				break;
		} else if (spins % 65536 == 0) {
			deadline = deadline ? deadline : now_seconds() + PATIENCE_SECONDS;
			check_deadline(__FILE__, __LINE__, "a message", deadline);
		}
	}
	CHECK_OK(work_receive(endpoint, 0, sge, 1));
}

static double time_batch(struct endpoint *endpoint, struct ibv_sge *sge, bool leads)
{
	struct ibv_send_wr wr = work_request(endpoint, IBV_WR_SEND, sge);
	double start = now_seconds();

	for (int i = 0; i < BATCH; i++) {
		if (!leads)
			await_message(endpoint, sge);
		CHECK_OK(work_post(endpoint, &wr));
		if (leads)
			await_message(endpoint, sge);
	}
	return (now_seconds() - start) / BATCH / 2;
}

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Returns the median of the batches. The leader says when there have been enough. */
static double ping_pong(int socket, struct endpoint *endpoint, bool leads)
{
	struct ibv_mr *mr = region_create(endpoint->adapter->pd, MESSAGE_BYTES, ACCESS_ALL);
	struct ibv_sge sge = region_sge(mr, 0, MESSAGE_BYTES);
	double times[MOST_BATCHES], end = now_seconds() + RUN_SECONDS;
	bool *last = mr->addr;
	int count = 0;

	CHECK_OK(work_receive(endpoint, 0, &sge, 1));
	rendezvous_barrier(socket);
	do {
		if (leads)
			*last = count == MOST_BATCHES - 1 || now_seconds() > end;
		times[count++] = time_batch(endpoint, &sge, leads);
	} while (!*last);
	rendezvous_barrier(socket);
	qsort(times, count, sizeof(*times), compare_doubles);
	return times[count / 2];
}

void measure_latency(const char *idle_kind, int idle_count)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct endpoint *busy;
	struct adapter *adapter;
	double seconds;
	int sockets[2];
	pid_t child;

	CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	child = fork();
	CHECK(child >= 0);
	close(sockets[!!child]);
	pin_to_core(!child);
	adapter = scale_open();
	options.send_cq = options.recv_cq =
		NOT_NULL(ibv_create_cq(adapter->context, 2 * options.depth, NULL, NULL, 0));
	create_idle(adapter, options.send_cq, idle_kind, idle_count);
	busy = endpoint_create(adapter, options);
	connect_over(sockets[!child], busy);
	seconds = ping_pong(sockets[!child], busy, child);
	if (child)
		scale_report(seconds * 1e6);
}
