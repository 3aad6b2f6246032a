#include "cli/status_source.h"

#include "cli/cli.h"
#include "cli/monitor.h"
#include "report/from_state.h"
#include "report/from_sysfs.h"

bool source_take_option(struct source *source, int option)
{
	if (option == 'S')
		source->sysfs = optarg;
	else if (option == 'D')
		source->device = optarg;
	return option == 'S' || option == 'D';
}

int source_join(struct source *source, struct reason *reason)
{
	int error = session_join(&source->session, reason);

	if (!error)
		source->state = source->session.state;
	return error;
}

void source_leave(struct source *source)
{
	if (source->state)
		session_close(&source->session);
	source->state = NULL;
}

static struct lane_header *map_lane(struct source *source, uint32_t lane)
{
	unsigned int host = source->session.host;

	if (lane == DAEMON_LANE || lane >= MAX_LANES ||
	    !load_acquire(&source->state->lanes[lane].generation) ||
	    (host != NO_HOST && source->state->lanes[lane].host != host))
		return NULL;
	return session_map_lane(&source->session, lane);
}

void source_list_qps(struct source *source, struct qp_list *list)
{
	*list = (struct qp_list){ 0 };
	for (uint32_t lane = 0; source->state && lane < source->state->lanes_used; lane++) {
		struct lane_header *header = map_lane(source, lane);

		if (!header)
			continue;
		qp_list_add_lane(list, source->state, lane, header);
		session_unmap_lane(header);
	}
	qp_list_sort(list);
}

static int read_qp(struct source *source, struct report *report, struct reason *reason)
{
	struct lane_header *header = map_lane(source, qpn_lane(source->qpn));
	const struct qp_summary *summary = header ? lane_find_summary(header, source->qpn) : NULL;

	if (summary)
		report_add_cells(report,
				 source->state->devices[summary->device % MAX_DEVICES].label,
				 summary->counters);
	if (header)
		session_unmap_lane(header);
	if (!summary)
		return because(reason, ENOENT,
			       "no program has QP 0x%x; `uroce status` lists the QPs", source->qpn);
	report->qpn = source->qpn;
	return 0;
}

/* To a shell, a `uroce run` that waits for its command is that command. */
static int32_t command_behind(const struct state *state, int32_t pid)
{
	for (uint32_t slot = 0; slot < load_acquire(&state->processes_used); slot++)
		if (state->processes[slot].live && monitor_serves(pid, state->processes[slot].pid))
			return state->processes[slot].pid;
	return pid;
}

static int read_own_devices(struct source *source, struct report *report, struct reason *reason)
{
	int error = source_join(source, reason);

	if (error)
		return error;
	if (source->qpn)
		return read_qp(source, report, reason);
	if (!source->pid) {
		for_each_host_device(device, source->state, source->session.host)
			report_add_device(report, source->state,
					  device_index(source->state, device));
	} else if (report_add_process(report, source->state,
				      command_behind(source->state, source->pid))) {
		return because(
			reason, ENOENT,
			"pid %d does not use the devices; `uroce status` lists those that do",
			source->pid);
	}
	return 0;
}

static int keep_device(struct report *report, const char *name, struct reason *reason)
{
	char names[160] = "";

	for_each_reading(reading, report)
		text_append(names, sizeof(names), "%s%s", names[0] ? ", " : "", reading->name);
	report_keep(report, name);
	if (report->count)
		return 0;
	return because(reason, ENODEV, "%s device named %.64s; choose from %s",
		       report->qpn ? "the QP is not on a" : "there is no", name, names);
}

int source_read(struct source *source, struct report *report, struct reason *reason)
{
	int error;

	*report = (struct report){ 0 };
	if (source->sysfs)
		error = report_read_sysfs(report, source->sysfs, reason);
	else
		error = read_own_devices(source, report, reason);
	if (!error && source->device)
		error = keep_device(report, source->device, reason);
	if (error) {
		text_make_printable(reason->text);
		report_free(report);
	}
	return error;
}
