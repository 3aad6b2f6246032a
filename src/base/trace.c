#include "base/trace.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"

#define RECORDS_PER_CHECK 1024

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

static void append(int fd, struct trace_record *record)
{
	record->size = offsetof(struct trace_record, text) + strlen(record->text) + 1;
	raw_write(fd, record, record->size);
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

/* A process that outlives its `uroce run` must not go on filling a deleted file. */
static bool has_lost_its_reader(int fd)
{
	static uint32_t records;
	struct stat status = { 0 };

	return fetch_add(&records, 1) % RECORDS_PER_CHECK == 0 &&
	       !raw_syscall(SYS_fstat, fd, &status) && !status.st_nlink;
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

static void append_to_own(struct trace_record *record)
{
	int fd = open_journal(record->pid);

	if (fd == -ENOENT || (fd >= 0 && has_lost_its_reader(fd)))
		store_relaxed(&is_on, false);
	else if (fd >= 0)
		append(fd, record);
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
