/* An adapter goes on acknowledging while its program is at a breakpoint. Our engine stops with it. */
#include <fcntl.h>
#include <stdio.h>

#include "base/fd.h"
#include "engine/lane.h"

static bool is_stopped(pid_t pid)
{
	char path[32], status[128] = "";
	const char *end_of_name;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	fd = (int)raw_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	raw_read(fd, status, sizeof(status) - 3);
	raw_close(fd);
	end_of_name = strrchr(status, ')');
	return end_of_name && (end_of_name[2] == 'T' || end_of_name[2] == 't');
}

bool peer_is_worth_waiting_for(const struct qp_object *object)
{
	const struct process *process = object->lane->process;
	const struct state *state = process->state;
	uint32_t lane = qpn_lane(object->qp.attr.dest_qp_num);

	if (!process->waits_for_stopped || !path_is_local(&object->qp.path) || lane == DAEMON_LANE ||
	    lane >= MAX_LANES || !load_acquire(&state->lanes[lane].generation))
		return false;
	return is_stopped(state->processes[state->lanes[lane].process % MAX_PROCESSES].pid);
}
