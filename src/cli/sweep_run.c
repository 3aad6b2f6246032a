#include "cli/sweep_run.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/session.h"
#include "cli/sweep_points.h"
#include "cli/tracer.h"
#include "fault/parse.h"
#include "report/findings.h"
#include "report/json.h"
#include "report/outcome.h"

#define CENSUS_FILE "census"
#define REMOVAL_TRIES 100
/* After the command has ended: until a process counts as a stayer, and for stayers to react. */
#define STAYING_TIME (2 * SECOND)
#define SETTLING_TIME (100 * MILLISECOND)
#define LOOK_INTERVAL (250 * MILLISECOND)

struct trial {
	const struct sweep_run *run;
	char directory[32];
	struct session session;
	struct census *census; /* NULL unless it learns */
	struct tracer tracer;
	uint64_t began, ended;
};

static int make_directory(struct trial *trial, struct reason *reason)
{
	snprintf(trial->directory, sizeof(trial->directory), "%s/uroce-sweep-XXXXXX",
		 access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
	if (!mkdtemp(trial->directory))
		return because(reason, errno, "cannot make %s: %m; free some space there",
			       trial->directory);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	remove(path);
	return 0;
}

/* LeakSanitizer fails under ptrace, and a sanitizer's error would pass for a clean failure. */
static void adapt_sanitizers(void)
{
	static const char *const variables[] = { "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS" };

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		char value[4096] = "";

		text_append(value, sizeof(value), "abort_on_error=1:%s:detect_leaks=0",
			    getenv(variables[i]) ?: "");
		setenv(variables[i], value, true);
	}
}

static void prepare_environment(const struct trial *trial)
{
	setenv("UROCE_DIR", trial->directory, true);
	unsetenv("UROCE_LEASE");
	unsetenv("UROCE_JOB");
	unsetenv(CENSUS_VARIABLE);
	adapt_sanitizers();
}

static int open_census(struct trial *trial, struct reason *reason)
{
	int fd = directory_open_file(&trial->session.directory, CENSUS_FILE, O_RDWR | O_CREAT);
	char path[PATH_MAX];

	if (fd >= 0 && !ftruncate(fd, sizeof(*trial->census)))
		trial->census = memory_map(fd, 0, sizeof(*trial->census));
	fd_release(&fd);
	snprintf(path, sizeof(path), "%s/" CENSUS_FILE, trial->directory);
	if (!trial->census || setenv(CENSUS_VARIABLE, path, true))
		return because(reason, ENOMEM,
			       "cannot make %.150s; raise `ulimit -f` or `ulimit -v`", path);
	return 0;
}

/* The devices start here, so that their daemon is not among the command's processes. */
static int start(struct trial *trial, struct reason *reason)
{
	const struct sweep_run *run = trial->run;
	struct settings settings = run->options->devices.settings;
	char **argv, self[PATH_MAX] = "";
	int error = run->rule ? settings_add_fault(&settings, run->rule, reason) : 0;

	prepare_environment(trial);
	if (error || (error = session_start(&trial->session, &settings, false, reason)) ||
	    (!run->stayers && (error = open_census(trial, reason))))
		return error;
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return because(reason, errno, "cannot find uroce itself: %m; mount /proc");
	argv = sweep_arguments(run->options, run->rule);
	trial->began = clock_now();
	error = tracer_start(&trial->tracer, self, argv, reason);
	free(argv);
	return error;
}

static bool is_first_of_process(const struct traced_thread *threads, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (threads[i].process == threads[index].process)
			return false;
	return true;
}

/* The command of each process that is left. */
static json_t *list_commands(struct trial *trial)
{
	json_t *commands = json_array();
	size_t count;
	struct traced_thread *threads = tracer_list(&trial->tracer, false, &count);

	for (size_t i = 0; i < count; i++)
		if (is_first_of_process(threads, i))
			json_array_append_new(commands, json_text(threads[i].command));
	free(threads);
	return commands;
}

/* Removes one element that equals the value, and returns whether there was one. */
static bool take_from(json_t *array, const json_t *value)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (json_equal(json_array_get(array, i), value))
			return !json_array_remove(array, i);
	return false;
}

static bool only_stayers_are_left(struct trial *trial)
{
	json_t *left = list_commands(trial);
	bool only;

	for (size_t i = 0; i < json_array_size(trial->run->stayers); i++)
		take_from(left, json_array_get(trial->run->stayers, i));
	only = !json_array_size(left);
	json_decref(left);
	return only;
}

/* What a script has left in the background must end too, unless it never does. */
static enum tracer_event await_the_rest(struct trial *trial, uint64_t deadline)
{
	enum tracer_event event;

	if (!trial->run->stayers) {
		event = tracer_wait(&trial->tracer, clock_now() + STAYING_TIME);
		return event == TRACER_TIMEOUT ? TRACER_ROOT_ENDED : event;
	}
	do {
		event = tracer_wait(&trial->tracer, clock_now() + SETTLING_TIME);
		if (event == TRACER_TIMEOUT && only_stayers_are_left(trial))
			return TRACER_ROOT_ENDED;
	} while (event == TRACER_TIMEOUT && clock_now() < deadline);
	return event;
}

static bool uses_devices(const struct trial *trial, pid_t process)
{
	const struct state *state = trial->session.state;

	for (uint32_t i = 0; i < state->processes_used; i++)
		if (state->processes[i].live && state->processes[i].pid == process)
			return true;
	return false;
}

/* It is the last of the settings' rules. */
static bool rule_has_fired(const struct trial *trial)
{
	return trial->run->rule &&
	       trial->session.state->faults[trial->run->options->devices.settings.fault_count]
		       .fired;
}

static bool is_uroce_wait(const struct traced_thread *thread)
{
	return !strncmp(thread->command_line, "uroce wait ", 11);
}

/* A script may wait for a server that the fault ended. That is no hang, and need not take 30 s. */
static void end_hopeless_waits(struct trial *trial)
{
	size_t count;
	struct traced_thread *threads = tracer_list(&trial->tracer, false, &count);
	bool hopeless = true;

	for (size_t i = 0; i < count; i++)
		hopeless &= is_uroce_wait(&threads[i]) ||
			    (threads[i].has_children && !uses_devices(trial, threads[i].process));
	for (size_t i = 0; hopeless && i < count; i++)
		if (is_uroce_wait(&threads[i]))
			kill(threads[i].process, SIGTERM);
	free(threads);
}

static enum tracer_event await_command(struct trial *trial, uint64_t deadline)
{
	for (;;) {
		enum tracer_event event =
			tracer_wait(&trial->tracer, min_u64(deadline, clock_now() + LOOK_INTERVAL));

		if (event != TRACER_TIMEOUT || clock_now() >= deadline)
			return event;
		if (rule_has_fired(trial))
			end_hopeless_waits(trial);
	}
}

static enum tracer_event await_end(struct trial *trial)
{
	uint64_t deadline = trial->began + min_u64(trial->run->timeout, NEVER / 2);
	enum tracer_event event = await_command(trial, deadline);

	trial->ended = clock_now();
	if (event == TRACER_ROOT_ENDED &&
	    (event = await_the_rest(trial, deadline)) != TRACER_ROOT_ENDED)
		trial->ended = clock_now();
	return event;
}

static json_t *describe_process(const struct traced_thread *threads, size_t count, size_t first)
{
	json_t *stacks = json_array();

	for (size_t i = first; i < count; i++)
		if (threads[i].process == threads[first].process && threads[i].stack[0])
			json_array_append_new(stacks, json_pack("{so sb}", "stack",
								json_text(threads[i].stack),
								"spins", threads[i].spins));
	return json_pack("{so so so}", "command", json_text(threads[first].command), "command_line",
			 json_text(threads[first].command_line), "threads", stacks);
}

/* A shell that waits for a hung program is not to blame, nor a server that always stays. */
enum suspicion {
	SUSPECT_RDMA_PROGRAM,
	SUSPECT_ANY_PROGRAM,
	SUSPECT_ANY_PROCESS,
};

static json_t *describe_suspects(const struct trial *trial, const struct traced_thread *threads,
				 size_t count, enum suspicion suspicion)
{
	json_t *hung = json_array(), *stayers = json_deep_copy(trial->run->stayers);

	for (size_t i = 0; i < count; i++) {
		json_t *process;

		if (!is_first_of_process(threads, i) ||
		    (suspicion == SUSPECT_RDMA_PROGRAM &&
		     !uses_devices(trial, threads[i].process)) ||
		    (suspicion == SUSPECT_ANY_PROGRAM && threads[i].has_children))
			continue;
		process = describe_process(threads, count, i);
		if (suspicion == SUSPECT_ANY_PROCESS ||
		    !take_from(stayers, json_object_get(process, "command")))
			json_array_append(hung, process);
		json_decref(process);
	}
	json_decref(stayers);
	return hung;
}

static json_t *describe_hang(struct trial *trial)
{
	size_t count;
	struct traced_thread *threads = tracer_list(&trial->tracer, true, &count);
	json_t *hung = NULL;

	for (enum suspicion suspicion = 0;
	     !json_array_size(hung) && suspicion <= SUSPECT_ANY_PROCESS; suspicion++) {
		json_decref(hung);
		hung = describe_suspects(trial, threads, count, suspicion);
	}
	free(threads);
	return hung;
}

static json_t *describe_end(struct trial *trial, enum tracer_event event)
{
	const struct tracer *tracer = &trial->tracer;
	json_t *result = json_pack("{si sf}", "status", tracer->status, "seconds",
				   (double)(trial->ended - trial->began) / SECOND);

	if (event == TRACER_CRASH)
		json_object_set_new(
			result, "crash",
			json_pack("{so so si so}", "command", json_text(tracer->crash.command),
				  "command_line", json_text(tracer->crash.command_line), "signal",
				  tracer->crash_signal, "stack", json_text(tracer->crash.stack)));
	if (event == TRACER_TIMEOUT)
		json_object_set_new(result, "hung", describe_hang(trial));
	if (trial->census)
		json_object_set_new(result, "stayers", list_commands(trial));
	return result;
}

static json_t *list_findings(const struct state *state)
{
	json_t *findings = json_array();
	struct finding finding;

	for (uint64_t number = 0; findings_next(state, &number, &finding);)
		json_array_append_new(findings, finding_to_json(state, &finding));
	return findings;
}

/* The devices are this run's own, so all that they have counted is the command's. */
static bool meets_expectations(const struct trial *trial)
{
	struct outcome outcome = { .state = trial->session.state, .host = NO_HOST };

	outcome_add_devices(&outcome);
	for_each_condition(condition, &trial->run->options->devices.expectations)
		if (!condition_holds(condition, outcome_value(&outcome, condition)))
			return false;
	return true;
}

static json_t *read_wanted_options(const struct trial *trial)
{
	static char text[OPTIONS_SIZE + MAX_FAULT_RULES * (FAULT_TEXT_SIZE + sizeof(" --fault "))];
	int fd = directory_open_file(&trial->session.directory, WANTED_OPTIONS_FILE, O_RDONLY);
	ssize_t length = fd < 0 ? 0 : raw_read(fd, text, sizeof(text));

	fd_release(&fd);
	return length > 0 ? json_stringn(text, length) : NULL;
}

/* Once nothing runs any more. */
static void add_aftermath(const struct trial *trial, json_t *result)
{
	const struct state *state = trial->session.state;

	json_object_set_new(result, "output", tracer_last_lines(&trial->tracer));
	json_object_set_new(result, "reached", json_boolean(rule_has_fired(trial)));
	json_object_set_new(result, "findings", list_findings(state));
	json_object_set_new(result, "as_expected", json_boolean(meets_expectations(trial)));
	if (!trial->census)
		return;
	json_object_set_new(result, "wanted_options", read_wanted_options(trial));
	json_object_set_new(result, "overflowed", json_boolean(trial->census->overflowed));
	json_object_set_new(result, "points",
			    sweep_find_points(trial->census, state, trial->run->options->families));
}

static json_t *observe(struct trial *trial)
{
	enum tracer_event event = await_end(trial);
	json_t *result = event == TRACER_INTERRUPTED ? NULL : describe_end(trial, event);

	tracer_end(&trial->tracer);
	if (result)
		add_aftermath(trial, result);
	return result;
}

/*
 * The kernel takes longer over the daemon's exit than most runs last, so only devices on the wire
 * are waited for: the next run needs their port. The daemon meanwhile removes files too.
 */
static void clean_up(struct trial *trial)
{
	struct session *session = &trial->session;
	struct control_reply reply;

	if (!session->state || device_on_wire(session->state->devices) ||
	    session_call(session, &(struct control_request){ .op = CONTROL_DOWN }, &reply))
		session_remove_devices(&reply.reason);
	for (int tries = 0; tries < REMOVAL_TRIES && !access(trial->directory, F_OK); tries++)
		nftw(trial->directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

json_t *sweep_run(const struct sweep_run *run)
{
	struct trial trial = { .run = run };
	struct reason reason;
	json_t *result;

	if (make_directory(&trial, &reason))
		return json_pack("{so}", "error", json_text(reason.text));
	if (start(&trial, &reason))
		result = json_pack("{so}", "error", json_text(reason.text));
	else
		result = observe(&trial);
	clean_up(&trial);
	return result;
}
