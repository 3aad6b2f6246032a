#include "transport/congestion.h"

/* In packets. */
#define INITIAL_WINDOW 16
#define MIN_WINDOW 8 /* after a loss or a delay */
#define SHORT_PATH_WINDOW 96
#define TIMEOUT_WINDOW 2
#define WINDOW_GROWTH 16 /* in a round trip */

#define SHORT_ROUND_TRIP (100 * MICROSECOND)

#define MEGABIT (1e6 / 8 / SECOND)
#define MIN_RATE (20 * MEGABIT)
#define UNLIMITED_RATE (400000 * MEGABIT)
#define CUT_INTERVAL (200 * MICROSECOND)
#define STEP_INTERVAL MILLISECOND
#define FAST_RECOVERY_STEPS 5
#define ALPHA_GAIN (1.0 / 16)
#define METER_INTERVAL (4 * MILLISECOND)
#define BURST_TIME (100 * MICROSECOND)

void congestion_init(struct congestion *congestion)
{
	*congestion = (struct congestion){ .window = MAX_CONGESTION_WINDOW };
}

void congestion_restart(struct congestion *congestion)
{
	*congestion = (struct congestion){ .window = MAX_CONGESTION_WINDOW,
					   .rate = congestion->ceiling,
					   .ceiling = congestion->ceiling,
					   .burst = congestion->burst };
}

void congestion_limit_rate(struct congestion *congestion, uint32_t kilobits_per_second)
{
	congestion->rate = congestion->ceiling = kilobits_per_second * MEGABIT / 1000;
	congestion->next_send = congestion->paused_until = 0;
}

void congestion_start_slowly(struct congestion *congestion)
{
	congestion->window = INITIAL_WINDOW;
	congestion->threshold = MAX_CONGESTION_WINDOW;
}

static void cut_window(struct congestion *congestion, uint32_t window)
{
	congestion->window = congestion->threshold = min_u64(window, congestion->window);
	congestion->window_credit = 0;
}

void congestion_on_loss(struct congestion *congestion, uint32_t in_flight, uint64_t round_trip)
{
	/* A QP with little to send says little about the path, so the bound is loose. */
	uint32_t bound = max_u64(2ULL * in_flight, 8ULL * MIN_WINDOW);
	/* So short a round trip has no queue in it, and a smaller window would relieve none. */
	uint32_t least =
		round_trip && round_trip < SHORT_ROUND_TRIP ? SHORT_PATH_WINDOW : MIN_WINDOW;

	cut_window(congestion, max_u64(min_u64(congestion->window, bound) / 2, least));
}

void congestion_on_delay(struct congestion *congestion, uint32_t in_flight)
{
	uint32_t bound = max_u64(2ULL * in_flight, INITIAL_WINDOW);

	cut_window(congestion, max_u64(min_u64(congestion->window, bound) / 2, MIN_WINDOW));
}

void congestion_on_silence(struct congestion *congestion, uint32_t in_flight)
{
	congestion->threshold = max_u64(congestion->threshold, congestion->window);
	congestion->window = min_u64(congestion->window, max_u64(in_flight, TIMEOUT_WINDOW));
}

void congestion_on_timeout(struct congestion *congestion)
{
	congestion->window = TIMEOUT_WINDOW;
}

void congestion_on_ack(struct congestion *congestion, uint32_t packets, uint32_t in_flight)
{
	uint32_t cost;

	if (likely(congestion->window >= MAX_CONGESTION_WINDOW))
		return;
	if (congestion->window < congestion->threshold) {
		/* A window that the QP does not use proves nothing, and would allow a burst. */
		if (4ULL * in_flight >= congestion->window)
			congestion->window =
				min_u64(congestion->window + packets, congestion->threshold);
		return;
	}
	cost = max_u64(congestion->window / WINDOW_GROWTH, 2);
	congestion->window_credit += packets;
	congestion->window += congestion->window_credit / cost;
	congestion->window_credit %= cost;
}

void congestion_resume(struct congestion *congestion, bool on_wire)
{
	congestion->threshold = MAX_CONGESTION_WINDOW;
	if (!on_wire)
		congestion->window = MAX_CONGESTION_WINDOW;
	congestion->rate = congestion->ceiling;
	congestion->next_send = congestion->paused_until = 0;
}

static bool is_cut(const struct congestion *congestion)
{
	return congestion->rate != congestion->ceiling;
}

static void respect_ceiling(struct congestion *congestion)
{
	if (congestion->rate >= (congestion->ceiling > 0 ? congestion->ceiling : UNLIMITED_RATE))
		congestion->rate = congestion->ceiling;
}

/* Catches up on the steps of recovery since the last call, so that no timer is needed. */
static void recover(struct congestion *congestion, uint64_t now)
{
	while (is_cut(congestion) && now >= congestion->last_step + STEP_INTERVAL) {
		congestion->last_step += STEP_INTERVAL;
		congestion->alpha *= 1 - ALPHA_GAIN;
		if (++congestion->quiet_steps > FAST_RECOVERY_STEPS)
			congestion->target += congestion->target / 16 + MIN_RATE;
		congestion->rate = (congestion->rate + congestion->target) / 2;
		respect_ceiling(congestion);
	}
}

static double recent_rate(const struct congestion *congestion, uint64_t now)
{
	uint64_t elapsed = max_u64(now - congestion->meter_start, BURST_TIME);
	double current = (double)congestion->meter_bytes / (double)elapsed;

	return current > congestion->metered_rate ? current : congestion->metered_rate;
}

void congestion_on_cnp(struct congestion *congestion, uint64_t now)
{
	double recent = recent_rate(congestion, now);

	recover(congestion, now);
	if (!is_cut(congestion))
		congestion->alpha = 1;
	else if (now < congestion->last_cut + CUT_INTERVAL)
		return;
	/* Cutting an allowance that the QP does not use would slow nothing. */
	if (congestion->rate == 0 || congestion->rate > 2 * recent)
		congestion->rate = recent;
	congestion->alpha += ALPHA_GAIN * (1 - congestion->alpha);
	congestion->target = congestion->rate > MIN_RATE ? congestion->rate : MIN_RATE;
	congestion->rate *= 1 - congestion->alpha / 2;
	if (congestion->rate < MIN_RATE)
		congestion->rate = MIN_RATE;
	if (congestion->ceiling > 0)
		respect_ceiling(congestion);
	congestion->quiet_steps = 0;
	congestion->last_cut = congestion->last_step = now;
}

bool congestion_on_send(struct congestion *congestion, uint64_t now, uint32_t bytes)
{
	if (unlikely(now - congestion->meter_start > METER_INTERVAL)) {
		congestion->metered_rate =
			(double)congestion->meter_bytes / (double)(now - congestion->meter_start);
		congestion->meter_start = now;
		congestion->meter_bytes = 0;
	}
	congestion->meter_bytes += bytes;
	if (likely(congestion->rate == 0))
		return false;
	congestion->next_send = max_u64(congestion->next_send, now - min_u64(now, BURST_TIME)) +
				(uint64_t)(bytes / congestion->rate);
	if (congestion->next_send <= now)
		return false;
	congestion->paused_until = max_u64(congestion->paused_until, congestion->next_send);
	return true;
}

uint32_t congestion_allowance(struct congestion *congestion, uint64_t now, uint32_t mtu)
{
	if (unlikely(congestion->paused_until > now))
		return 0;
	if (likely(congestion->rate == 0))
		return UINT32_MAX;
	recover(congestion, now);
	if (congestion->burst)
		return max_u64(congestion->burst / mtu, 1);
	return 1 + (uint32_t)(congestion->rate * BURST_TIME / mtu);
}
