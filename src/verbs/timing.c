#include "verbs/timing.h"

#include "objects/cq.h"
#include "progress/moderation.h"
#include "verbs/lookup.h"

#define LEAD_MEASUREMENTS 4
#define LEAD_TOLERANCE (10 * MICROSECOND)

/* The entry has left the ring, but its slot is the spare one until the poll moves on. */
static uint64_t read_completion_ts(struct ibv_cq_ex *shell)
{
	struct cq_object *cq = verbs_lookup(shell, shell->handle);

	return cq ? *cq_timestamp(cq_queue(cq), ring_consumer(&cq_queue(cq)->ring) - 1) : 0;
}

/*
 * How far the wall clock is ahead. That changes only when it is set, but each measurement falls
 * short by the time between its two readings, which could put completions out of order.
 */
static uint64_t wall_clock_lead(void)
{
	static uint64_t lead;
	uint64_t known = load_relaxed(&lead), best = 0;

	for (int i = 0; i < LEAD_MEASUREMENTS; i++) {
		uint64_t wall = clock_read(CLOCK_REALTIME);

		best = max_u64(best, wall - clock_now());
		if (best - known + LEAD_TOLERANCE <= 2 * LEAD_TOLERANCE)
			return known;
	}
	store_relaxed(&lead, best);
	return best;
}

static uint64_t read_completion_wallclock_ns(struct ibv_cq_ex *shell)
{
	return read_completion_ts(shell) + wall_clock_lead();
}

void verbs_add_timestamps(struct ibv_cq_ex *shell)
{
	shell->read_completion_ts = read_completion_ts;
	shell->read_completion_wallclock_ns = read_completion_wallclock_ns;
}

/* As mlx5 does, it gives all the ticks in tv_nsec. A poll may call it, so it is no verb_call. */
static int query_rt_values(struct ibv_context *shell, struct ibv_values_ex *values)
{
	const struct installation *installation = installation_find(shell);
	int error = installation ? object_require(installation->context, FEATURE_TIMESTAMPS) : -EIO;

	if (error)
		return -error;
	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return -refuse(EINVAL, "ibv_query_rt_values_ex has only IBV_VALUES_MASK_RAW_CLOCK");
	if (values->comp_mask)
		values->raw_clock = (struct timespec){ .tv_nsec = (long)clock_now() };
	context_announce_feature(installation->context, FEATURE_TIMESTAMPS);
	return 0;
}

static int moderate(struct cq_object *cq, struct ibv_moderate_cq moderation)
{
	int error = object_check_size(cq->object.context, "a CQ", "cq_period", moderation.cq_period,
				      0, LIMIT_CQ_PERIOD);

	if (error)
		return error;
	moderation_set(&cq->cq, moderation.cq_count, moderation.cq_period * MICROSECOND);
	context_count(cq->object.context, COUNTER_MODERATE_CQ_CNT, moderation.cq_period != 0);
	return 0;
}

static int modify_cq(struct ibv_cq *shell, struct ibv_modify_cq_attr *attr)
{
	struct verb_call verb = verb_begin(shell->context, FEATURE_CQ_MODERATION);
	struct cq_object *cq = verb_find(&verb, shell->handle, OBJECT_CQ);

	if (cq && attr->attr_mask & ~IBV_CQ_ATTR_MODERATE)
		verb.error = refuse(EINVAL, "%s: ibv_modify_cq has only IBV_CQ_ATTR_MODERATE",
				    verb.context->device->name);
	else if (cq && attr->attr_mask)
		verb.error = moderate(cq, attr->moderate);
	return verb_end(&verb);
}

void install_timing_verbs(const struct extension_site *site)
{
	site->context->query_rt_values = query_rt_values;
	site->context->modify_cq = modify_cq;
}
