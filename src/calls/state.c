#include "calls/state.h"

#include <pthread.h>

#include "base/lock.h"
#include "fault/stream.h"
#include "objects/process.h"

/* Listing the devices must not attach, since that starts a thread and keeps the devices up. */
static struct state *map_for_now(void)
{
	struct directory directory;
	struct state *state = NULL;
	struct reason ignored;
	int kept = errno;

	if (!directory_open(&directory, false, &ignored)) {
		if (directory_map_state(&directory, &state, &ignored))
			state = NULL;
		directory_close(&directory);
	}
	errno = kept;
	return state;
}

struct state *calls_borrow_state(void)
{
	struct process *process = load_acquire(&current_process);

	return likely(process) ? process->client.state : map_for_now();
}

void calls_return_state(struct state *state)
{
	struct process *process = load_acquire(&current_process);
	int kept = errno;

	if (state && (!process || state != process->client.state))
		state_unmap(state);
	errno = kept;
}

static unsigned int own_host(const struct state *state)
{
	struct process *process = load_acquire(&current_process);
	struct reason ignored;
	int host = process ? (int)process->client.host
			   : state_choose_host(state, control_host(), &ignored);

	return host < 0 ? NO_HOST : host;
}

int calls_find_device(const char *name)
{
	struct state *state = calls_borrow_state();
	unsigned int host = state ? own_host(state) : NO_HOST;
	int index = -ENODEV;

	if (host == NO_HOST) {
		calls_return_state(state);
		return index;
	}
	for_each_host_device(device, state, host)
		if (!strcmp(device->name, name))
			index = (int)device_index(state, device);
	calls_return_state(state);
	return index;
}

static struct {
	struct lock lock;
	uint64_t name; /* 0 until its first call */
	unsigned int host;
} identity;

static void forget_identity(void)
{
	memset(&identity, 0, sizeof(identity));
}

static COLD void learn_identity(struct state *state)
{
	static bool watches_forks;

	lock_take(&identity.lock);
	if (!exchange(&watches_forks, true))
		pthread_atfork(NULL, NULL, forget_identity);
	if (!identity.name)
		identity.host = own_host(state);
	/* With a salt that is no device's index, it is counted apart from the name for its QPs. */
	if (!identity.name)
		store_release(&identity.name,
			      fault_name_process(state, MAX_DEVICES + identity.host));
	lock_release(&identity.lock);
}

void calls_identify_process(struct state *state, struct fault_call *call)
{
	if (unlikely(!load_acquire(&identity.name)))
		learn_identity(state);
	call->process = identity.name;
	call->host = identity.host;
}
