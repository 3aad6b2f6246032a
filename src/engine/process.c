#include "engine/process.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/maps.h"
#include "base/text.h"
#include "engine/lane.h"
#include "engine/thread.h"
#include "link/sockets.h"

struct process *current_process;

static pthread_mutex_t attach_lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t attached_pid;

static int report(int error, const struct reason *reason)
{
	if (reason->text[0])
		log_warn_at_most(5, "%s", reason->text);
	return error;
}

static int connect_to_daemon(const struct directory *directory, struct reason *reason)
{
	int fd = directory_connect(directory);

	if (fd == -EMFILE)
		return because(reason, EMFILE, "out of file descriptors; raise `ulimit -n`");
	if (fd < 0)
		return because(
			reason, ENODEV,
			"the daemon is gone; any uroce command, such as `uroce status`, starts a new one, and `uroce up` starts the devices");
	return fd;
}

int daemon_call_once(struct control_request *request, const struct control_fds *sent)
{
	struct control_reply reply = { 0 };
	struct directory directory;
	int error = directory_open(&directory, false, &reply.reason);
	int fd = error ? error : connect_to_daemon(&directory, &reply.reason);

	error = fd < 0 ? fd : control_call(fd, request, sent, &reply, NULL);
	fd_release(&fd);
	directory_close(&directory);
	return report(error, &reply.reason);
}

static int introduce(struct process *process, int control, uint32_t slot,
		     struct control_reply *reply)
{
	struct control_request request = { .op = CONTROL_ATTACH, .number = slot };
	struct control_fds fds = { process->port_keeper < 0 ? 2 : 3,
				   { process->file_fd, process->wake_fd, process->port_keeper } };
	const char *job = getenv("UROCE_JOB");

	if (job)
		text_to_integer(job, UINT64_MAX, &request.job);
	return control_call(control, &request, &fds, reply, NULL);
}

/* Shows a new daemon what this process holds. */
static void reconnect(struct process *process)
{
	int control = directory_connect(&process->directory);
	struct control_reply reply;
	int error = control < 0 ? control : introduce(process, control, process->slot, &reply);

	for (uint32_t i = 0; !error && i < load_acquire(&process->lane_count); i++) {
		const struct lane *lane = process->lanes[i];

		error = control_call(control,
				     &(struct control_request){ .op = CONTROL_ADD_LANE,
								.number = lane->link.lane },
				     &(struct control_fds){ 1, { lane->file_fd } }, &reply, NULL);
	}
	if (error)
		fd_release(&control);
	process->control = control;
}

static void check_daemon_locked(struct process *process)
{
	struct pollfd hangup = { process->control, POLLRDHUP, 0 };

	if (process->control >= 0 &&
	    raw_syscall(SYS_ppoll, &hangup, 1, &(struct timespec){ 0 }, NULL, 0) > 0)
		fd_release(&process->control);
	if (process->control < 0 && !load_relaxed(&process->state->removed))
		reconnect(process);
}

int process_check_daemon(struct process *process)
{
	int control;

	pthread_mutex_lock(&process->control_lock);
	check_daemon_locked(process);
	control = process->control;
	pthread_mutex_unlock(&process->control_lock);
	return control;
}

int process_call(struct process *process, struct control_request *request,
		 const struct control_fds *sent, struct control_reply *reply,
		 struct control_fds *received)
{
	int error;

	pthread_mutex_lock(&process->control_lock);
	check_daemon_locked(process);
	error = control_call(process->control, request, sent, reply, received);
	pthread_mutex_unlock(&process->control_lock);
	if (error == -EPIPE && load_relaxed(&process->state->removed))
		return -ENODEV;
	return report(error == -EPIPE ? -EIO : error, &reply->reason);
}

int process_tell(struct process *process, enum control_op op, uint32_t number, uint32_t device)
{
	struct control_reply reply;

	return process_call(
		process, &(struct control_request){ .op = op, .number = number, .device = device },
		NULL, &reply, NULL);
}

static bool blank_if_shared_with_parent(const struct mapping *mapping, void *context)
{
	static const char prefix[] = "/memfd:uroce-";

	if (!strncmp(mapping->name, prefix, sizeof(prefix) - 1))
		raw_syscall(SYS_mmap, mapping->start, mapping->end - mapping->start,
			    PROT_READ | PROT_WRITE,
			    MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return true;
}

/*
 * The child keeps nothing of ours. The provider's rings turn to zeros, which it reads as queues
 * with no room and no completions, so no call on an inherited object can reach the parent's.
 */
static void start_child_afresh(void)
{
	fd_release_all(); /* first, as reading the mappings takes a descriptor */
	if (current_process)
		maps_visit(blank_if_shared_with_parent, NULL);
	current_process = NULL;
	pthread_mutex_init(&attach_lock, NULL);
	source_ports_forget();
	thread_forget();
}

static void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, start_child_afresh);
}

static void discard(struct process *process)
{
	int *fds[] = { &process->control, &process->lease, &process->file_fd, &process->wake_fd,
		       &process->epoll_fd };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fd_release(fds[i]);
	directory_close(&process->directory);
	state_unmap(process->state);
	memory_unmap(process->file, sizeof(*process->file));
	memory_unmap(process->objects, MAX_HANDLES * sizeof(void *));
	memory_unmap(process->free_handles, MAX_HANDLES * sizeof(uint32_t));
	memory_unmap(process->free_keys, KEY_SLOTS * sizeof(uint32_t));
	memory_unmap(process, sizeof(*process));
}

static int acquire_resources(struct process *process, struct reason *reason)
{
	process->lease = directory_lock(&process->directory, LEASE_FILE, LOCK_SH);
	process->file_fd = memory_file("uroce-objects", sizeof(*process->file));
	process->wake_fd = fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	process->epoll_fd = fd_own(epoll_create1(EPOLL_CLOEXEC));
	if (process->file_fd == -EFBIG)
		return because(
			reason, EFBIG,
			"files may not be as large as ours, which are sparse; raise `ulimit -f`");
	if (process->lease < 0 || process->file_fd < 0 || process->wake_fd < 0 ||
	    process->epoll_fd < 0)
		return because(reason, EMFILE, "out of file descriptors; raise `ulimit -n`");
	process->file = memory_map(process->file_fd, 0, sizeof(*process->file));
	process->objects = memory_reserve(MAX_HANDLES * sizeof(void *));
	process->free_handles = memory_reserve(MAX_HANDLES * sizeof(uint32_t));
	process->free_keys = memory_reserve(KEY_SLOTS * sizeof(uint32_t));
	if (!process->file || !process->objects || !process->free_handles || !process->free_keys)
		return because(reason, ENOMEM, "out of address space; raise `ulimit -v`");
	return 0;
}

static int attach(struct process *process, struct control_reply *reply)
{
	int error = directory_open(&process->directory, false, &reply->reason);

	if (error || (error = acquire_resources(process, &reply->reason)))
		return error;
	process->control = connect_to_daemon(&process->directory, &reply->reason);
	if (process->control < 0)
		return process->control;
	error = directory_map_state(&process->directory, &process->state, &reply->reason);
	if (error || (error = introduce(process, process->control, NEW_SLOT, reply)))
		return error;
	process->slot = reply->number;
	process->last_fault_id = load_acquire(&process->state->last_fault_id);
	lease_mark_process(process->lease, process->slot);
	return thread_start(process, &reply->reason);
}

static int create_process(void)
{
	struct process *process = memory_reserve(sizeof(*process));
	struct control_reply reply = { 0 };
	int error;

	if (!process)
		return -ENOMEM;
	process->control = process->lease = process->file_fd = process->port_keeper = -1;
	process->wake_fd = process->epoll_fd = -1;
	pthread_mutex_init(&process->lock, NULL);
	pthread_mutex_init(&process->control_lock, NULL);
	list_init(&process->contexts);
	process->waits_for_stopped = text_switch("UROCE_WAIT_FOR_STOPPED", false);
	error = attach(process, &reply);
	if (error) {
		discard(process);
		return report(error, &reply.reason);
	}
	attached_pid = getpid();
	store_release(&current_process, process);
	return 0;
}

int process_get(struct process **process)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int error = 0;

	pthread_once(&once, watch_for_forks);
	pthread_mutex_lock(&attach_lock);
	if (!current_process)
		error = create_process();
	else if (load_relaxed(&current_process->state->removed))
		error = refuse(ENODEV, "the devices have gone, " REMOVAL_ADVICE);
	*process = current_process;
	pthread_mutex_unlock(&attach_lock);
	return error;
}

bool process_has_connections(const struct process *process)
{
	for (uint32_t i = 0; i < load_acquire(&process->lane_count); i++) {
		const struct lane_header *header = process->lanes[i]->link.header;

		for (uint32_t slot = 0; slot < load_acquire(&header->summaries_used); slot++) {
			const struct qp_summary *qp = &header->summaries[slot];

			if (load_acquire(&qp->qpn) && qp->type == IBV_QPT_RC &&
			    load_relaxed(&qp->state) == IBV_QPS_RTS)
				return true;
		}
	}
	return false;
}

void process_flush(void)
{
	struct process *process = load_acquire(&current_process);

	/* A child of vfork() shares our memory but not our duties. */
	if (!process || getpid() != attached_pid)
		return;
	for (uint32_t i = 0; i < load_acquire(&process->lane_count); i++)
		lane_flush_for_exit(process->lanes[i]);
}
