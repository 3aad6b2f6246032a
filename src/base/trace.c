#include "base/trace.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"

#define RECORDS_PER_CHECK 256
#define MAX_BACKLOG (4 * MIB)
#define STALL_TIME SECOND

static char *journal_path;
static bool is_on;
static int all_journals = -1; /* their directory */
static uint64_t opening;      /* the pid that opened the journal, above its descriptor */

/* A program may clear its environment. */
__attribute__((constructor)) static void find_journal(void)
{
	const char *path = getenv(TRACE_VARIABLE);

	journal_path = path && *path ? strdup(path) : NULL;
	is_on = journal_path;
}

bool trace_is_on(void)
{
	return load_relaxed(&is_on);
}

static bool append(int fd, struct trace_record *record)
{
	record->size = offsetof(struct trace_record, text) + strlen(record->text) + 1;
	return raw_write(fd, record, record->size) > 0;
}

static void introduce(int fd, pid_t pid, const char *host)
{
	struct trace_record record = { .type = TRACE_PROCESS, .pid = pid, .time = clock_now() };

	copy_string(record.name, sizeof(record.name), program_invocation_short_name);
	copy_string(record.text, sizeof(record.text), host);
	append(fd, &record);
}

/* A forked child has lost its parent's descriptor. */
static int open_journal(pid_t pid)
{
	uint64_t seen = load_acquire(&opening);
	int fd;

	if (seen >> 32 == (uint64_t)pid)
		return (int)(uint32_t)seen;
	fd = fd_own(
		(int)syscall(SYS_openat, AT_FDCWD, journal_path, O_WRONLY | O_APPEND | O_CLOEXEC));
	if (fd < 0)
		return fd;
	introduce(fd, pid, getenv("UROCE_HOST") ?: "");
	if (__atomic_compare_exchange_n(&opening, &seen, (uint64_t)pid << 32 | fd, false,
					__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return fd;
	fd_release(&fd);
	return (int)(uint32_t)seen;
}

static void visit_journals(int directory, struct trace_record *record,
			   void (*visit)(int directory, const char *name,
					 struct trace_record *record))
{
	DIR *listing = fdopendir(openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));

	if (!listing)
		return;
	for (struct dirent *entry; (entry = readdir(listing));)
		if (!strncmp(entry->d_name, TRACE_PREFIX, strlen(TRACE_PREFIX)))
			visit(directory, entry->d_name, record);
	closedir(listing);
}

static void append_to(int directory, const char *name, struct trace_record *record)
{
	int fd = openat(directory, name, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);

	if (fd < 0)
		return;
	introduce(fd, record->pid, "");
	append(fd, record);
	raw_close(fd);
}

static void remove_journal(int directory, const char *name, struct trace_record *record)
{
	unlinkat(directory, name, 0);
}

void trace_to_all(int directory)
{
	all_journals = directory;
	is_on = true;
}

void trace_remove_all(int directory)
{
	visit_journals(directory, NULL, remove_journal);
}

/* The reader frees what it has read. A process that outlives it stops, as the file is gone. */
static uint64_t measure_backlog(int fd)
{
	struct stat status = { 0 };

	if (!raw_syscall(SYS_fstat, fd, &status) && !status.st_nlink)
		store_relaxed(&is_on, false);
	return status.st_blocks * 512ULL;
}

/* A program slows down to the reader's pace, but goes on if the reader has stalled. */
static void keep_pace(int fd)
{
	static bool has_stalled;
	uint64_t give_up = clock_now() + STALL_TIME;

	while (measure_backlog(fd) > MAX_BACKLOG && trace_is_on()) {
		if (load_relaxed(&has_stalled) || clock_now() > give_up) {
			store_relaxed(&has_stalled, true);
			return;
		}
		raw_syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = MILLISECOND }, NULL);
	}
	store_relaxed(&has_stalled, false);
}

/* Returns false if there is still no room. */
static bool report_losses(int fd, const struct trace_record *next, uint32_t lost)
{
	struct trace_record note = { .type = TRACE_EVENT,
				     .pid = next->pid,
				     .tid = next->tid,
				     .time = next->time,
				     .name = "lost" };

	snprintf(note.text, sizeof(note.text), "%u records, as the state directory was full", lost);
	return append(fd, &note);
}

static void append_to_own(struct trace_record *record)
{
	static uint32_t records, losses;
	int fd = open_journal(record->pid);
	uint32_t lost = exchange(&losses, 0);

	if (fd == -ENOENT)
		store_relaxed(&is_on, false);
	if (fd < 0)
		return;
	if (lost && report_losses(fd, record, lost))
		lost = 0;
	fetch_add(&losses, lost + !append(fd, record));
	if (fetch_add(&records, 1) % RECORDS_PER_CHECK)
		return;
	if (record->type <= TRACE_COMPLETION)
		keep_pace(fd);
	else /* the caller may hold a lane's lock */
		measure_backlog(fd);
}

void trace_write(struct trace_record *record)
{
	int kept = errno;

	record->pid = getpid();
	record->tid = gettid();
	if (!record->time)
		record->time = clock_now();
	if (all_journals >= 0)
		visit_journals(all_journals, record, append_to);
	else
		append_to_own(record);
	errno = kept;
}

void trace_note(enum trace_type type, uint32_t qpn, const char *name, const char *format, ...)
{
	struct trace_record record;
	va_list arguments;

	if (!trace_is_on())
		return;
	record = (struct trace_record){ .type = type, .qpn = qpn };
	copy_string(record.name, sizeof(record.name), name);
	va_start(arguments, format);
	vsnprintf(record.text, sizeof(record.text), format, arguments);
	va_end(arguments);
	trace_write(&record);
}
