#include "daemon/processes.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "nldev/mappings.h"

/* When many processes end together, the others are woken no more often than this. */
#define WAKE_INTERVAL (2 * MILLISECOND)

void processes_init(struct processes *processes, const struct state_file *file, struct nldev *nldev,
		    int lease)
{
	processes->file = file;
	processes->nldev = nldev;
	processes->lease = lease;
}

static int claim_slot(struct processes *processes, struct call *call, pid_t pid, uint32_t *result)
{
	struct state *state = processes->file->state;
	struct process_slot *slot = state->processes;
	int error;

	while (slot < state->processes + state->processes_used && slot->live)
		slot++;
	if (slot == state->processes + MAX_PROCESSES)
		return because(
			&call->reply->reason, ENOMEM,
			"%d processes use these devices, the most that can; use another UROCE_DIR for more",
			MAX_PROCESSES);
	error = state_file_reserve(processes->file, slot, sizeof(*slot), &call->reply->reason);
	if (error)
		return error;
	*result = slot - state->processes;
	error = lease_set_owner(processes->lease, *result, call->received->fds[0]);
	if (error)
		return state_file_failure(processes->file, "record a process", error,
					  &call->reply->reason);
	store_relaxed(&slot->host, call->host);
	slot->pid = pid;
	slot->job = call->request->job;
	copy_string(slot->command, sizeof(slot->command), (const char *)call->request->data);
	text_make_printable(slot->command);
	store_release(&slot->live, true);
	store_release(&state->processes_used, max_u64(state->processes_used, *result + 1));
	return 0;
}

bool processes_is_orphan(const struct processes *processes, uint32_t slot)
{
	const struct state *state = processes->file->state;

	return slot < state->processes_used && state->processes[slot].live &&
	       !processes->slots[slot].mapping;
}

bool processes_is_alive(const struct processes *processes, uint32_t slot)
{
	return lease_has_process(processes->lease, slot);
}

int processes_attach(struct processes *processes, struct call *call, pid_t pid)
{
	uint32_t slot = call->request->number;
	struct process_file *mapping;
	int error;

	if (call->process != NO_PROCESS || call->received->count < 2)
		return -EINVAL;
	if (slot != NEW_SLOT && (!processes_is_orphan(processes, slot) ||
				 !lease_is_owner(processes->lease, slot, call->received->fds[0])))
		return -ESRCH;
	mapping = call_map_fd(call, 0, sizeof(*mapping));
	if (!mapping)
		return -ENOMEM;
	error = slot == NEW_SLOT ? claim_slot(processes, call, pid, &slot) : 0;
	if (error) {
		memory_unmap(mapping, sizeof(*mapping));
		return error;
	}
	/* An earlier daemon may have known it by another pid. */
	processes->file->state->processes[slot].pid = pid;
	processes->slots[slot] =
		(struct process_files){ mapping, call_take_fd(call, 0), call_take_fd(call, 1) };
	nldev_set_process(processes->nldev, slot, mapping);
	call->process = call->reply->number = slot;
	return 0;
}

void processes_make_orphan(struct processes *processes, uint32_t slot)
{
	struct process_files *files = &processes->slots[slot];

	if (!files->mapping)
		return;
	nldev_set_process(processes->nldev, slot, NULL);
	memory_unmap(files->mapping, sizeof(*files->mapping));
	files->mapping = NULL;
	fd_release(&files->file_fd);
	fd_release(&files->wake_fd);
}

void processes_remove(struct processes *processes, uint32_t slot)
{
	struct state *state = processes->file->state;

	usage_return_all(state, slot);
	store_release(&state->processes[slot].live, false);
	processes_make_orphan(processes, slot);
}

void processes_wake_all(const struct processes *processes)
{
	for (uint32_t slot = 0; slot < processes->file->state->processes_used; slot++)
		if (processes->slots[slot].mapping)
			eventfd_signal(processes->slots[slot].wake_fd);
}

void processes_wake_soon(struct processes *processes)
{
	processes->wake_due = true;
}

uint64_t processes_run(struct processes *processes, uint64_t now)
{
	if (!processes->wake_due)
		return NEVER;
	if (now < processes->next_wake)
		return processes->next_wake;
	processes->wake_due = false;
	processes->next_wake = now + WAKE_INTERVAL;
	processes_wake_all(processes);
	return NEVER;
}
