/* `uroce sweep`: gives each run to a worker process, and gathers what they find. */
#include "cli/sweep.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "cli/sweep_report.h"
#include "cli/sweep_run.h"
#include "report/array.h"

/* The connection manager takes 8 s to give up on a peer that does not answer. */
#define LEAST_TIMEOUT (10 * SECOND)
#define TIMEOUT_FACTOR 5
#define LOGGED_PROGRESS_INTERVAL (10 * SECOND)
#define SILENT_LEARNING_TIME (5 * SECOND)
#define LINE_WIDTH 79

struct worker {
	pid_t pid;  /* 0 while it is idle */
	int result; /* a file, which it writes before it exits */
	size_t point;
};

struct sweep {
	struct sweep_options options;
	struct worker *workers;
	size_t busy;
	sigset_t signals;
	int interruption;  /* the signal, once one has come */
	bool has_failed;   /* and has said why */
	json_t *baseline;  /* the result of the run with no fault */
	uint64_t reminder; /* when to say that this run still goes on, or 0 */
	uint64_t timeout, began, progress_shown;
	struct sweep_results results;
};

static void stop_workers(struct sweep *sweep)
{
	for (size_t i = 0; i < sweep->options.jobs; i++)
		if (sweep->workers[i].pid)
			kill(sweep->workers[i].pid, SIGTERM);
}

static bool is_stopping(const struct sweep *sweep)
{
	return sweep->interruption || sweep->has_failed;
}

static void clear_progress(void)
{
	if (isatty(STDERR_FILENO))
		fputs("\r\033[K", stderr);
}

static void give_up(struct sweep *sweep, const char *why)
{
	clear_progress();
	if (!is_stopping(sweep))
		fail("%s", why);
	sweep->has_failed = true;
	stop_workers(sweep);
}

/* However the sweep ends, SIGTERM makes the worker clean up. */
static _Noreturn void work(const struct sweep_run *run, pid_t parent, int file)
{
	json_t *result;

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	setpgid(0, 0);
	result = getppid() == parent ? sweep_run(run) : NULL;
	_exit(!result || json_dumpfd(result, file, JSON_COMPACT) ? EXIT_FAILED : EXIT_OK);
}

static void start_worker(struct sweep *sweep, const struct sweep_run *run, size_t point)
{
	struct worker *worker = sweep->workers;
	int file = memfd_create("sweep-result", MFD_CLOEXEC);
	pid_t parent = getpid(), pid = file < 0 ? -1 : fork();

	if (!pid)
		work(run, parent, file);
	if (pid < 0) {
		give_up(sweep,
			"cannot start a run; lower --jobs, or raise `ulimit -u` and `ulimit -n`");
		return;
	}
	while (worker->pid)
		worker++;
	*worker = (struct worker){ pid, file, point };
	sweep->busy++;
}

static void append_time(char *text, size_t size, uint64_t time)
{
	unsigned long long seconds = (time + SECOND - 1) / SECOND;

	if (seconds < 100)
		text_append(text, size, "%llu s", seconds);
	else
		text_append(text, size, "%llu min", (seconds + 30) / 60);
}

static void show_progress(struct sweep *sweep)
{
	size_t total = json_array_size(sweep->results.runs);
	size_t left = sweep->results.totals[OUTCOME_NOT_RUN], done = total - left;
	bool on_terminal = isatty(STDERR_FILENO);
	uint64_t now = clock_now();
	char line[200] = "";

	if (!done || !left || is_stopping(sweep) ||
	    now - sweep->progress_shown <
		    (on_terminal ? 100 * MILLISECOND : LOGGED_PROGRESS_INTERVAL))
		return;
	sweep->progress_shown = now;
	text_append(line, sizeof(line), "uroce: %zu of %zu, about ", done, total);
	append_time(line, sizeof(line), (now - sweep->began) / done * left);
	text_append(line, sizeof(line), " left: ");
	sweep_append_totals(line, sizeof(line), &sweep->results);
	if (on_terminal)
		fprintf(stderr, "\r%.*s\033[K", LINE_WIDTH, line);
	else
		fprintf(stderr, "%s\n", line);
}

static void remind_of_baseline(struct sweep *sweep)
{
	if (!sweep->reminder || clock_now() < sweep->reminder || is_stopping(sweep))
		return;
	sweep->reminder = 0;
	fprintf(stderr,
		"uroce: still in the run with no fault; %.100s must end by itself, so if it is a server, sweep a script that starts its client too\n",
		sweep->options.command[0]);
}

static struct worker *await_worker(struct sweep *sweep)
{
	for (;;) {
		int number;

		for (size_t i = 0; i < sweep->options.jobs; i++)
			if (sweep->workers[i].pid && waitpid(sweep->workers[i].pid, NULL, WNOHANG))
				return &sweep->workers[i];
		number = sigtimedwait(&sweep->signals, NULL, &(struct timespec){ .tv_sec = 1 });
		if (number > 0 && number != SIGCHLD) {
			sweep->interruption = number;
			stop_workers(sweep);
		}
		remind_of_baseline(sweep);
		show_progress(sweep);
	}
}

/* Waits for a run to end. Returns NULL if it has no result, and then the sweep is stopping. */
static json_t *take_result(struct sweep *sweep, size_t *point)
{
	struct worker *worker = await_worker(sweep);
	FILE *file = fdopen(worker->result, "r");
	json_t *result = file && !fseek(file, 0, SEEK_SET) ? json_loadf(file, 0, NULL) : NULL;

	if (file)
		fclose(file);
	worker->pid = 0;
	sweep->busy--;
	*point = worker->point;
	if (result && !json_object_get(result, "error"))
		return result;
	if (!is_stopping(sweep))
		give_up(sweep, result ? json_member_text(result, "error")
				      : "a run was killed, or ran out of memory");
	json_decref(result);
	return NULL;
}

/* What is wrong with a run that had no fault, or NULL. */
static const char *complaint_about(const json_t *result)
{
	if (json_object_get(result, "crash"))
		return "crashes";
	if (json_object_get(result, "hung"))
		return "does not end within --timeout";
	if (json_array_size(json_object_get(result, "findings")))
		return "has findings";
	return json_integer_value(json_object_get(result, "status")) ? "fails" : NULL;
}

static void require_success(struct sweep *sweep, const json_t *result, const char *advice)
{
	char why[300] = "";

	if (!result || !complaint_about(result) || is_stopping(sweep))
		return;
	text_append(why, sizeof(why), "%.100s %s %s", sweep->options.command[0],
		    complaint_about(result), advice);
	give_up(sweep, why);
	sweep_print_output(stderr, json_object_get(result, "output"));
}

static void run_baseline(struct sweep *sweep)
{
	struct sweep_run run = { &sweep->options, NULL, sweep->options.timeout ?: NEVER, NULL };
	size_t ignored;

	json_decref(sweep->baseline);
	start_worker(sweep, &run, 0);
	sweep->reminder = clock_now() + SILENT_LEARNING_TIME;
	sweep->baseline = sweep->busy ? take_result(sweep, &ignored) : NULL;
	sweep->reminder = 0;
}

/* The devices are up before the command starts, so its own device options need another run. */
static void adopt_wanted_options(struct sweep *sweep)
{
	const char *wanted = json_string_value(json_object_get(sweep->baseline, "wanted_options"));

	if (!wanted || sweep->options.devices.given || is_stopping(sweep))
		return;
	if (sweep_options_adopt(&sweep->options, wanted))
		sweep->has_failed = true;
	else
		run_baseline(sweep);
}

static void learn(struct sweep *sweep)
{
	double seconds;

	run_baseline(sweep);
	adopt_wanted_options(sweep);
	require_success(sweep, sweep->baseline,
			"with no fault; make it pass under `uroce run` first");
	if (is_stopping(sweep))
		return;
	seconds = json_number_value(json_object_get(sweep->baseline, "seconds"));
	sweep->timeout = sweep->options.timeout
				 ?: LEAST_TIMEOUT + (uint64_t)(TIMEOUT_FACTOR * seconds * SECOND);
	if (!json_array_size(json_object_get(sweep->baseline, "points")))
		give_up(sweep,
			"the command has no failure point of the chosen kinds; see with `uroce run --trace` whether it uses RDMA");
	else if (json_is_true(json_object_get(sweep->baseline, "overflowed")))
		fail("the command has too many call sites and QPs, so the later ones are left out");
}

/* Runs that fight over a TCP port would all seem to fail cleanly. */
static void try_side_by_side(struct sweep *sweep)
{
	struct sweep_run run = { &sweep->options, NULL, sweep->timeout,
				 json_object_get(sweep->baseline, "stayers") };
	size_t ignored;

	while (sweep->options.jobs > 1 && sweep->busy < sweep->options.jobs && !is_stopping(sweep))
		start_worker(sweep, &run, 0);
	while (sweep->busy) {
		json_t *result = take_result(sweep, &ignored);

		require_success(
			sweep, result,
			"beside copies of itself, with no fault; leave --jobs out, or give each copy its own ports and files");
		json_decref(result);
	}
}

static void start_point(struct sweep *sweep, const json_t *point, size_t index)
{
	struct sweep_run run = { &sweep->options, json_member_text(point, "rule"),
				 sweep->timeout +
					 json_integer_value(json_object_get(point, "patience")),
				 json_object_get(sweep->baseline, "stayers") };

	start_worker(sweep, &run, index);
}

static void run_points(struct sweep *sweep, const json_t *points)
{
	char timeout[24] = "";
	size_t next = 0, index;

	append_time(timeout, sizeof(timeout), sweep->timeout);
	fprintf(stderr, "uroce: %zu failure points; a run counts as hung after %s\n",
		json_array_size(points), timeout);
	sweep->began = sweep->progress_shown = clock_now();
	for (;;) {
		json_t *result;

		for (; next < json_array_size(points) && sweep->busy < sweep->options.jobs &&
		       !is_stopping(sweep);
		     next++)
			start_point(sweep, json_array_get(points, next), next);
		if (!sweep->busy)
			break;
		result = take_result(sweep, &index);
		if (result)
			sweep_results_add(&sweep->results, index, json_array_get(points, index),
					  result);
		json_decref(result);
		show_progress(sweep);
	}
	clear_progress();
}

/* A signal that the caller ignores, as nohup does, stays ignored. */
static void take_signals(struct sweep *sweep)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action;
	sigset_t blocked;

	signal(SIGCHLD, SIG_DFL);
	sweep->signals = signal_set_of(SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!sigaction(endings[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&sweep->signals, endings[i]);
	blocked = sweep->signals;
	sigaddset(&blocked, SIGTERM);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
}

static int sweep_all(struct sweep *sweep)
{
	const size_t *totals = sweep->results.totals;
	const json_t *points;

	take_signals(sweep);
	learn(sweep);
	try_side_by_side(sweep);
	if (is_stopping(sweep))
		return EXIT_RUN_FAILED;
	points = json_object_get(sweep->baseline, "points");
	sweep_results_init(&sweep->results, &sweep->options, points);
	run_points(sweep, points);
	(sweep->options.json ? sweep_print_json : sweep_print_text)(stdout, &sweep->results);
	if (sweep->has_failed)
		return EXIT_RUN_FAILED;
	if (totals[OUTCOME_CRASHED] || totals[OUTCOME_HUNG] || totals[OUTCOME_FINDINGS])
		return EXIT_REJECTED;
	if (totals[OUTCOME_NOT_REACHED] < json_array_size(points))
		return EXIT_OK;
	fail("no run reached its point, so nothing was tested; the command must keep UROCE_DIR, and run the same programs in the same way each time");
	return EXIT_RUN_FAILED;
}

int command_sweep(int argc, char **argv)
{
	static struct sweep sweep;
	int status = EXIT_USAGE;

	if (!sweep_options_parse(argc, argv, &sweep.options)) {
		sweep.workers = array_extend(NULL, 0, sweep.options.jobs * sizeof(*sweep.workers));
		status = sweep_all(&sweep);
	}
	sweep_results_free(&sweep.results);
	sweep_options_free(&sweep.options);
	json_decref(sweep.baseline);
	free(sweep.workers);
	if (!sweep.interruption)
		return status;
	fflush(stdout);
	exit_like(sweep.interruption); /* the status of a death by that signal */
}
