#include "daemon/port_stats.h"

#include "daemon/descriptors.h"
#include "mgmt/pma.h"

void port_stats_init(struct port_stats *stats, const struct state *state, struct host_trees *trees)
{
	*stats = (struct port_stats){ .state = state, .trees = trees };
}

void port_stats_reset_host(struct port_stats *stats, unsigned int host)
{
	for_each_host_device(device, stats->state, host)
		stats->baselines[device_index(stats->state, device)] = (struct port_baseline){ 0 };
}

int port_stats_write_files(struct port_stats *stats, unsigned int host, uint64_t now,
			   struct reason *reason)
{
	int error = 0;

	for_each_host_device(device, stats->state, host) {
		struct sysfs *tree = host_trees_find(stats->trees, device->host);
		unsigned int index = device_index(stats->state, device);

		if (!error && tree && !device->unplugged)
			error = sysfs_refresh_counters(tree, index, &stats->baselines[index], now);
	}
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
