#include "daemon/port_stats.h"

#include "daemon/descriptors.h"
#include "mgmt/pma.h"

void port_stats_init(struct port_stats *stats, const struct state *state, struct sysfs *sysfs)
{
	*stats = (struct port_stats){ .state = state, .sysfs = sysfs };
}

int port_stats_write_files(struct port_stats *stats, uint64_t now, struct reason *reason)
{
	int error = 0;

	for (unsigned int i = 0; !error && i < stats->state->device_count; i++)
		error = sysfs_refresh_counters(stats->sysfs, i, &stats->baselines[i], now);
	if (error == -EMFILE)
		return descriptors_exhausted(reason);
	if (error)
		because(reason, -error,
			"cannot write the counter files: %s; free some space in the state directory",
			strerror(-error));
	return error;
}

bool port_stats_answer_mad(struct port_stats *stats, unsigned int device, uint8_t mad[MAD_SIZE],
			   bool may_reset)
{
	struct snapshot snapshot;

	state_snapshot(stats->state, device, &snapshot);
	return pma_answer(mad, &snapshot.counters, &stats->baselines[device], may_reset);
}
