#include "objects/process.h"

#include "base/fd.h"
#include "link/sockets.h"
#include "objects/changes.h"
#include "progress/thread.h"

struct process *current_process;

static pthread_mutex_t attach_lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t attached_pid;

/* The child keeps nothing of ours, and the handles of the objects that it inherits find nothing. */
static void start_child_afresh(void)
{
	client_forget_in_child(current_process);
	current_process = NULL;
	pthread_mutex_init(&attach_lock, NULL);
	source_ports_forget();
	thread_forget();
}

static void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, start_child_afresh);
}

static void free_process(struct process *process)
{
	memory_unmap(process->objects, MAX_HANDLES * sizeof(void *));
	memory_unmap(process->free_handles, MAX_HANDLES * sizeof(uint32_t));
	memory_unmap(process->free_keys, KEY_SLOTS * sizeof(uint32_t));
	memory_unmap(process, sizeof(*process));
}

static struct process *allocate_process(void)
{
	struct process *process = memory_reserve(sizeof(*process));

	if (!process)
		return NULL;
	pthread_mutex_init(&process->lock, NULL);
	pthread_mutex_init(&process->contexts_lock, NULL);
	list_init(&process->contexts);
	list_init(&process->xrc_domains);
	process->objects = memory_reserve(MAX_HANDLES * sizeof(void *));
	process->free_handles = memory_reserve(MAX_HANDLES * sizeof(uint32_t));
	process->free_keys = memory_reserve(KEY_SLOTS * sizeof(uint32_t));
	if (process->objects && process->free_handles && process->free_keys)
		return process;
	free_process(process);
	return NULL;
}

static int attach(struct process *process)
{
	int error = client_attach(&process->client);

	if (error)
		return error;
	process->last_fault_id = load_acquire(&process->client.state->last_fault_id);
	error = engine_start(&process->engine, &process->client, changes_apply);
	if (error)
		client_detach(&process->client);
	return error;
}

static int create_process(void)
{
	struct process *process = allocate_process();
	int error;

	log_init();
	if (!process)
		return refuse(ENOMEM, "out of address space; raise `ulimit -v`");
	error = attach(process);
	if (error) {
		free_process(process);
		return error;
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
	else if (client_devices_are_gone(&current_process->client))
		error = refuse(ENODEV, "the devices have gone, " REMOVAL_ADVICE);
	*process = current_process;
	pthread_mutex_unlock(&attach_lock);
	return error;
}

void process_flush(void)
{
	struct process *process = load_acquire(&current_process);

	/* A child of vfork() shares our memory but not our duties. */
	if (process && getpid() == attached_pid)
		engine_flush(&process->engine);
}

void process_main_thread_leaves(void)
{
	struct process *process;

	thread_end_with_program();
	full_fence();
	process = load_acquire(&current_process);
	if (process)
		eventfd_signal(process->client.wake_fd);
}
