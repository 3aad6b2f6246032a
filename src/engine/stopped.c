/*
 * An adapter goes on acknowledging while its program waits for a processor or sits at a breakpoint.
 * Our engine cannot, but a peer on the same host can see why, and wait instead of timing out.
 */
#include <fcntl.h>
#include <stdio.h>

#include "base/fd.h"
#include "engine/lane.h"

/* The state letter of proc(5), or that of a zombie if there is no such process. */
static char process_state(pid_t pid)
{
	char path[32], status[128] = "";
	const char *end_of_name;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	fd = (int)raw_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	if (fd == -EMFILE || fd == -ENFILE) /* it may well be stopped, for all that we can see */
		return 'T';
	raw_read(fd, status, sizeof(status) - 3);
	raw_close(fd);
	end_of_name = strrchr(status, ')');
	return end_of_name ? end_of_name[2] : (char)'Z';
}

bool peer_is_worth_waiting_for(const struct qp_object *object)
{
	const struct process *process = object->lane->process;
	const struct state *state = process->state;
	uint32_t lane = qpn_lane(object->qp.attr.dest_qp_num);
	const struct outlet *outlet = path_is_local(&object->qp.path) && lane != DAEMON_LANE
					      ? link_outlet(&object->lane->link, lane)
					      : NULL;
	char letter;

	/* If it has read the last that this QP sent, its silence is its answer. */
	if (!outlet || load_acquire(&outlet->writer.ring->tail) >=
			       min_u64(object->ring_position, outlet->writer.head))
		return false;
	letter = process_state(state->processes[state->lanes[lane].process % MAX_PROCESSES].pid);
	if (letter == 'T' || letter == 't')
		return process->waits_for_stopped;
	return letter != 'Z';
}
