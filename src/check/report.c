#include "check/report.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/random.h"

#define KNOWN_SITES 1024

static struct lock lock;
static uint64_t this_run;
/* Saves describing the stacks of each repeat. */
static struct known_site {
	uint64_t stacks; /* a hash of the check and the stacks' pointers */
	uint64_t number;
} known_sites[KNOWN_SITES];

void reports_init(uint64_t run)
{
	lock = (struct lock){ 0 };
	this_run = run;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	do
		hash = mix_bits(hash ^ (unsigned char)*text);
	while (*text++);
	return hash;
}

static void describe_calls(struct finding *finding, const struct blamed_call *calls)
{
	finding->site = mix_bits(this_run + finding->check);
	for (size_t i = 0; i < FINDING_CALLS; i++) {
		copy_string(finding->calls[i].what, sizeof(finding->calls[i].what),
			    calls[i].what ? calls[i].what : "");
		stack_describe(calls[i].stack, finding->calls[i].stack);
		finding->site = hash_text(finding->site, finding->calls[i].stack);
	}
}

/* For the whole table, or a full file system would be a SIGBUS. */
static int reserve_storage(struct client *client)
{
	int fd = directory_open_file(&client->directory, STATE_FILE, O_RDWR);
	int error = fd < 0 ? fd
			   : -posix_fallocate(fd, offsetof(struct state, findings),
					      sizeof(client->state->findings));

	fd_release(&fd);
	return error;
}

static uint64_t publish(struct client *client, const struct finding *finding)
{
	struct state *state = client->state;
	int error = load_acquire(&state->findings_made) ? 0 : reserve_storage(client);
	struct finding *slot;
	uint64_t number;

	if (error) {
		log_error("cannot keep a finding in the state directory: %s. It is [%s]: %s",
			  strerror(-error), check_infos[finding->check].name, finding->text);
		return 0;
	}
	number = fetch_add(&state->findings_made, 1) + 1;
	slot = finding_slot(state, number);
	store_release(&slot->number, 0);
	*slot = *finding;
	store_release(&slot->number, number);
	return number;
}

/* Returns false if the finding has made way for newer ones. */
static bool count_repeat(struct state *state, uint64_t number)
{
	struct finding *finding = number ? finding_slot(state, number) : NULL;

	if (!finding || load_acquire(&finding->number) != number)
		return false;
	fetch_add(&finding->count, 1);
	return true;
}

static uint64_t add_finding(struct client *client, enum check check, const struct object *object,
			    const struct blamed_call *calls, const char *format, va_list arguments)
{
	static struct finding finding; /* too large for some threads' stacks */
	const struct process_slot *process = &client->state->processes[client->slot];
	uint64_t number;

	finding = (struct finding){ .count = 1,
				    .run = this_run,
				    .job = process->job,
				    .time = clock_read(CLOCK_REALTIME),
				    .check = check,
				    .device = object ? object->context->device_index : UINT32_MAX,
				    .pid = process->pid };
	copy_string(finding.command, sizeof(finding.command), process->command);
	vsnprintf(finding.text, sizeof(finding.text), format, arguments);
	describe_calls(&finding, calls);
	number = findings_find_site(client->state, finding.site);
	return count_repeat(client->state, number) ? number : publish(client, &finding);
}

void check_report(enum check check, const struct object *object,
		  const struct blamed_call calls[FINDING_CALLS], const char *format, ...)
{
	struct process *process = load_acquire(&current_process);
	uint64_t stacks = mix_bits(check);
	int kept_errno = errno, cancel_state;
	struct known_site *known;
	va_list arguments;

	if (!process || !check_is_on(check))
		return;
	for (size_t i = 0; i < FINDING_CALLS; i++)
		stacks = mix_bits(stacks ^ (uintptr_t)calls[i].stack);
	known = &known_sites[stacks % KNOWN_SITES];
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	lock_take(&lock);
	if (known->stacks != stacks || !count_repeat(process->client.state, known->number)) {
		va_start(arguments, format);
		*known = (struct known_site){ stacks, add_finding(&process->client, check, object,
								  calls, format, arguments) };
		va_end(arguments);
	}
	lock_release(&lock);
	pthread_setcancelstate(cancel_state, NULL);
	errno = kept_errno;
}
