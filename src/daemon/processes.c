#include "daemon/processes.h"

#include <stdio.h>

#include "base/fd.h"
#include "base/text.h"
#include "nldev/mappings.h"

void processes_init(struct processes *processes, const struct state_file *file, struct nldev *nldev,
		    int lease)
{
	processes->file = file;
	processes->nldev = nldev;
	processes->lease = lease;
}

static void read_command(struct process_slot *slot)
{
	char path[32];
	size_t length;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/comm", slot->pid);
	file = fopen(path, "re");
	memset(slot->command, 0, sizeof(slot->command));
	if (!file)
		return;
	length = fread(slot->command, 1, sizeof(slot->command), file);
	slot->command[length ? length - 1 : 0] = '\0'; /* in place of the closing newline */
	text_make_printable(slot->command);
	fclose(file);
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
	slot->pid = pid;
	slot->job = call->request->job;
	read_command(slot);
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
				 processes->file->state->processes[slot].pid != pid))
		return -ESRCH;
	mapping = call_map_fd(call, 0, sizeof(*mapping));
	if (!mapping)
		return -ENOMEM;
	error = slot == NEW_SLOT ? claim_slot(processes, call, pid, &slot) : 0;
	if (error) {
		memory_unmap(mapping, sizeof(*mapping));
		return error;
	}
	processes->slots[slot] =
		(struct process_files){ mapping, call_take_fd(call, 0), call_take_fd(call, 1) };
	nldev_set_process(processes->nldev, slot, mapping);
	call->process = call->reply->number = slot;
	return 0;
}

void processes_remove(struct processes *processes, uint32_t slot)
{
	struct process_files *files = &processes->slots[slot];
	struct state *state = processes->file->state;

	usage_return_all(state, slot);
	store_release(&state->processes[slot].live, false);
	if (!files->mapping)
		return;
	nldev_set_process(processes->nldev, slot, NULL);
	memory_unmap(files->mapping, sizeof(*files->mapping));
	files->mapping = NULL;
	fd_release(&files->file_fd);
	fd_release(&files->wake_fd);
}

void processes_wake_all(const struct processes *processes)
{
	for (uint32_t slot = 0; slot < processes->file->state->processes_used; slot++)
		if (processes->slots[slot].mapping)
			eventfd_signal(processes->slots[slot].wake_fd);
}
