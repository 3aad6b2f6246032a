/* What a call costs in a process with a past: QPs made and destroyed, or many mappings. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scale.h"

enum {
	USUAL_DEPTH = 4,
	OTHER_DEPTH = 16,
	BUFFER_BYTES = 128 * 1024,
	MOST_REGISTRATIONS = 10000
};

/* Returns the seconds that creating took. A round far too slow to meet any target gives up. */
static double round_of_qps(struct adapter *adapter, struct ibv_cq *cq, int count, uint32_t depth)
{
	struct ibv_qp **qps = NOT_NULL(calloc(count, sizeof(struct ibv_qp *)));
	double start = now_seconds(), seconds;

	for (int i = 0; i < count; i++) {
		struct ibv_qp_init_attr attr = { .send_cq = cq,
						 .recv_cq = cq,
						 .cap = { depth, depth, 1, 1, 0 },
						 .qp_type = IBV_QPT_RC };

		qps[i] = NOT_NULL(ibv_create_qp(adapter->pd, &attr));
		if (now_seconds() > start + PATIENCE_SECONDS)
			FAIL("made only %d of %d QPs in %d s", i + 1, count, PATIENCE_SECONDS);
	}
	seconds = now_seconds() - start;
	for (int i = 0; i < count; i++)
		CHECK_OK(ibv_destroy_qp(qps[i]));
	free(qps);
	return seconds;
}

void measure_round(const char *which, int count)
{
	struct adapter *adapter = scale_open();
	struct ibv_cq *cq = NOT_NULL(ibv_create_cq(adapter->context, 16, NULL, NULL, 0));
	bool first = !strcmp(which, "first"), deeper = !strcmp(which, "deeper");

	CHECK(first || deeper || !strcmp(which, "second"));
	round_of_qps(adapter, cq, first ? 1 : count, USUAL_DEPTH);
	scale_report(1e3 * round_of_qps(adapter, cq, count, deeper ? OTHER_DEPTH : USUAL_DEPTH));
}

/*
 * Each buffer lies above a guard page, as a thread's stack does, and the two are two mappings. The
 * highest is registered, as it comes last in the kernel's list.
 */
void measure_registration(const char *unused, int mappings)
{
	size_t guard = sysconf(_SC_PAGESIZE), step = guard + BUFFER_BYTES, buffers = mappings / 2;
	struct adapter *adapter = scale_open();
	double start, seconds = 0;
	char *memory, *highest;
	int count;

	CHECK(mappings >= 2);
	memory = pages_map(buffers * step);
	highest = memory + buffers * step - BUFFER_BYTES;
	for (size_t i = 0; i < buffers; i++)
		CHECK_OK(mprotect(memory + i * step, guard, PROT_NONE));
	/* The first pays for starting the device. */
	CHECK_OK(
		ibv_dereg_mr(NOT_NULL(ibv_reg_mr(adapter->pd, highest, BUFFER_BYTES, ACCESS_ALL))));
	for (count = 0; count < MOST_REGISTRATIONS && seconds < RUN_SECONDS; count++) {
		struct ibv_mr *mr;

		start = now_seconds();
		mr = NOT_NULL(ibv_reg_mr(adapter->pd, highest, BUFFER_BYTES, ACCESS_ALL));
		seconds += now_seconds() - start;
		CHECK_OK(ibv_dereg_mr(mr));
	}
	scale_report(1e6 * seconds / count);
}
