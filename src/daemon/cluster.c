#include "daemon/cluster.h"

#include "base/random.h"
#include "daemon/programs.h"
#include "mgmt/cm_removal.h"

static bool opens_a_device(enum control_op op)
{
	return op == CONTROL_OPEN_NLDEV || op == CONTROL_OPEN_UMAD || op == CONTROL_OPEN_CM;
}

static int create_tree(const struct cluster *cluster, unsigned int host, struct reason *reason)
{
	int error = host_trees_create(cluster->trees, host);

	if (error)
		return state_file_failure(cluster->trees->file, "write a host's sysfs tree", error,
					  reason);
	return port_stats_write_files(cluster->stats, host, cluster->loop->now, reason);
}

int cluster_admit_call(const struct cluster *cluster, struct call *call)
{
	const struct state *state = cluster->state;
	struct reason *reason = &call->reply->reason;
	enum control_op op = call->request->op;
	int host;

	if (op <= CONTROL_DOWN)
		return 0;
	host = state_choose_host(state, call->request->host, reason);
	if (host < 0)
		return host;
	call->host = host;
	if (opens_a_device(op) || (op == CONTROL_ATTACH && host != NO_HOST)) {
		int error = state_check_host_runs(state, host, reason);

		if (error)
			return error;
	}
	if (host == NO_HOST || host_trees_find(cluster->trees, host))
		return 0;
	return create_tree(cluster, host, reason);
}

int cluster_serve_partition(const struct cluster *cluster, struct call *call)
{
	struct state *state = cluster->state;
	uint64_t unreachable[MAX_HOSTS];

	memcpy(unreachable, call->request->data, sizeof(unreachable));
	for (unsigned int host = 0; host < state->settings.hosts.count; host++)
		store_relaxed(&state->hosts[host].unreachable, unreachable[host] & ~HOST_BIT(host));
	state_withdraw_routes(state);
	return 0;
}

static void power_off(const struct cluster *cluster, unsigned int index)
{
	struct state *state = cluster->state;
	struct host *host = &state->hosts[index];

	/* First, so that no program lives to see its device fail. */
	programs_kill(host->boot_id, state->daemon_pid);
	store_release(&host->off, true);
	store_release(&host->boot_id, 0);
	clients_close_channels(cluster->clients, index);
	cm_forget_host(cluster->cm, index);
	devices_follow_power(cluster->devices, index);
}

static int check_programs_have_ended(const struct state *state, unsigned int host,
				     struct reason *reason)
{
	for (const struct process_slot *process = state->processes;
	     process < state->processes + state->processes_used; process++)
		if (process->live && process->host == host)
			return because(
				reason, EBUSY,
				"pid %d (%.16s) has not ended since host %s lost power; kill it, and try again",
				process->pid, process->command, state_host_name(state, host));
	return 0;
}

static int power_on(const struct cluster *cluster, unsigned int index, struct reason *reason)
{
	struct state *state = cluster->state;
	struct sysfs *tree = host_trees_find(cluster->trees, index);
	int error = check_programs_have_ended(state, index, reason);

	if (error)
		return error;
	state_reset_host(state, index);
	port_stats_reset_host(cluster->stats, index);
	store_release(&state->hosts[index].boot_id, random_u64() | 1);
	if (tree)
		sysfs_put_boot_id(tree, index);
	store_release(&state->hosts[index].off, false);
	devices_follow_power(cluster->devices, index);
	return port_stats_write_files(cluster->stats, index, cluster->loop->now, reason);
}

int cluster_serve_power(const struct cluster *cluster, const struct client *caller,
			struct call *call)
{
	unsigned int host = call->request->device;
	bool on = call->request->number;

	if (host >= cluster->state->settings.hosts.count)
		return -EINVAL;
	if (on != cluster->state->hosts[host].off)
		return 0;
	if (on) {
		clients_reap(cluster->clients, caller);
		return power_on(cluster, host, &call->reply->reason);
	}
	power_off(cluster, host);
	return 0;
}
