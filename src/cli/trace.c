#include "cli/trace.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/cli.h"
#include "report/json.h"
#include "report/timeline.h"
#include "report/wc_status.h"

#define HEADER_SIZE offsetof(struct trace_record, text)
#define READ_SIZE (256 * KIB)
#define PID_TEXT_SIZE 16

static struct {
	char journal_path[PATH_MAX];
	int journal;
	off_t read_to;
	uint64_t origin;
	FILE *out;
	struct timeline *timeline; /* NULL for text */
	json_t *processes;	   /* their names, by pid */
	bool is_damaged;
} trace;

static bool wanted(const struct job *job)
{
	return job->options->trace;
}

static bool names_json_file(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && !strcasecmp(dot, ".json");
}

static int open_output(const char *path, struct reason *reason)
{
	bool is_file = *path && strcmp(path, "-") != 0;
	int fd = is_file ? fd_own(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666))
			 : fd_own_duplicate(*path ? STDOUT_FILENO : STDERR_FILENO);

	trace.out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!trace.out)
		return because(reason, EIO, "--trace cannot write %.150s: %s; give another FILE",
			       *path ? path : "to standard error", strerror(fd < 0 ? -fd : errno));
	/* Whole lines, so that the command's own output does not cut into them. */
	if (!is_file)
		setvbuf(trace.out, NULL, _IOLBF, 0);
	if (names_json_file(path))
		trace.timeline = timeline_open(trace.out, trace.origin);
	return 0;
}

static int begin(struct job *job, struct reason *reason)
{
	const struct directory *directory = &job->session->directory;
	char name[40];
	int error;

	trace.origin = clock_now();
	trace.processes = json_object();
	error = open_output(job->options->trace, reason);
	if (error)
		return error;
	snprintf(name, sizeof(name), TRACE_PREFIX "%llx", (unsigned long long)job->id);
	snprintf(trace.journal_path, sizeof(trace.journal_path), "%s/%s", directory->path, name);
	trace.journal = directory_open_file(directory, name, O_RDWR | O_CREAT | O_TRUNC);
	if (trace.journal < 0 || setenv(TRACE_VARIABLE, trace.journal_path, true))
		return because(
			reason, EIO,
			"cannot write in %.150s; free some space there, or set another UROCE_DIR",
			directory->path);
	return 0;
}

static const char *name_process(const struct trace_record *record)
{
	char pid[PID_TEXT_SIZE], name[sizeof(record->name) + sizeof(record->text) + 1];

	snprintf(pid, sizeof(pid), "%d", record->pid);
	if (record->type == TRACE_PROCESS) {
		snprintf(name, sizeof(name), "%s%s%s", record->text, *record->text ? ":" : "",
			 record->name);
		json_object_set_new(trace.processes, pid, json_text(name));
	}
	return json_string_value(json_object_get(trace.processes, pid)) ?: "?";
}

/* A call's line comes when it returns, and has that time. A request's has the time of its post. */
static void print_line(const struct trace_record *record, const char *process, const char *text)
{
	uint64_t time = record->time + (record->type == TRACE_CALL ? record->duration : 0);
	char line[sizeof(*record) + 256] = "";

	text_append(line, sizeof(line), "%11.6f %s[%d", (double)(time - trace.origin) / SECOND,
		    process, record->pid);
	if (record->tid != record->pid)
		text_append(line, sizeof(line), "/%d", record->tid);
	text_append(line, sizeof(line), "] ");
	if (record->qpn)
		text_append(line, sizeof(line), "qp %#x ", record->qpn);
	text_append(line, sizeof(line), "%s%s", record->name, text);
	text_make_printable(line);
	fprintf(trace.out, "%s\n", line);
}

static void show(const struct trace_record *record)
{
	const char *process = name_process(record);
	char text[sizeof(record->text) + 64] = "";

	text_append(text, sizeof(text), "%s%s", record->type < TRACE_COMPLETION ? "" : " ",
		    record->text);
	if (record->type == TRACE_COMPLETION && record->status < WC_STATUSES)
		text_append(text, sizeof(text), ", status=%s", wc_statuses[record->status].name);
	if (trace.timeline)
		timeline_add(trace.timeline, record, process, text);
	else if (record->type != TRACE_PROCESS)
		print_line(record, process, text);
}

/* Returns how many bytes made whole records. */
static size_t show_all(const char *bytes, size_t length)
{
	struct trace_record record;
	size_t used = 0;

	for (; length - used > HEADER_SIZE; used += record.size) {
		memcpy(&record, bytes + used, HEADER_SIZE);
		trace.is_damaged = record.size <= HEADER_SIZE || record.size > sizeof(record) ||
				   record.type >= TRACE_TYPES;
		if (trace.is_damaged || record.size > length - used)
			break;
		copy_string(record.text, min_u64(record.size - HEADER_SIZE, sizeof(record.text)),
			    bytes + used + HEADER_SIZE);
		record.name[sizeof(record.name) - 1] = '\0';
		show(&record);
	}
	return used;
}

/* Returns whether there may be more. What has been read gives its memory back. */
static bool read_some(void)
{
	static char bytes[READ_SIZE];
	ssize_t length = pread(trace.journal, bytes, sizeof(bytes), trace.read_to);
	size_t used = length > 0 && !trace.is_damaged ? show_all(bytes, length) : 0;

	trace.read_to += (off_t)used;
	if (used)
		fallocate(trace.journal, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			  trace.read_to);
	return used;
}

/* Only as far as the journal goes now, since a busy program may write faster than we read. */
static void tick(struct job *job)
{
	off_t end = lseek(trace.journal, 0, SEEK_END);

	while (trace.read_to < end && read_some())
		;
	if (trace.timeline)
		timeline_flush(trace.timeline);
	else
		fflush(trace.out);
}

static bool end(struct job *job)
{
	unlink(trace.journal_path);
	if (trace.timeline)
		timeline_close(trace.timeline, clock_now());
	if (trace.is_damaged)
		fail("the trace is cut short, as a record was written only in part; free some space in %s",
		     job->session->directory.path);
	if (ferror(trace.out) | fclose(trace.out))
		fail("the trace is incomplete, as it could not be written; check where it goes");
	return true;
}

const struct job_observer trace_observer = { wanted, begin, tick, end };
