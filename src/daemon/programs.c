#include "daemon/programs.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/task.h"
#include "base/text.h"

/* Pids are not read at one instant, so a chain of parents could lead in a circle. */
#define MAX_ANCESTORS 256
/* The mark counts at this number alone, so a process that merely opens it joins no host. */
#define MARK_FD 231
#define MARK_NAME "uroce-boot-"

struct program {
	pid_t pid, parent;
	uint64_t boot_id; /* 0 if it has none */
	int depth;	  /* below its first ancestor on the host; negative if it is not there */
};

/* In the order of their pids. */
struct program_list {
	struct program *programs;
	size_t count, capacity;
};

static FILE *open_proc_file(pid_t pid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

/* Returns false for a process that has ended. */
static bool read_parent(struct program *program)
{
	FILE *file = open_proc_file(program->pid, "stat");
	const char *end_of_name;
	char fields[160] = "";

	if (!file)
		return false;
	fields[fread(fields, 1, sizeof(fields) - 4, file)] = '\0';
	fclose(file);
	end_of_name = strrchr(fields, ')');
	if (!end_of_name || strchr("ZX", end_of_name[2]))
		return false;
	program->parent = (pid_t)strtol(end_of_name + 3, NULL, 10);
	return true;
}

/* Returns the boot id that the process's descriptor names, or 0. */
static uint64_t read_mark(const char *process)
{
	static const char prefix[] = "/memfd:" MARK_NAME;
	char path[48], target[64] = "";

	snprintf(path, sizeof(path), "/proc/%.16s/fd/%d", process, MARK_FD);
	if (readlink(path, target, sizeof(target) - 1) < 0 ||
	    strncmp(target, prefix, strlen(prefix)) != 0)
		return 0;
	return strtoull(target + strlen(prefix), NULL, 10);
}

void programs_mark_self(void)
{
	const char *boot_id = getenv(BOOT_VARIABLE);
	char name[48];
	int fd;

	if (read_mark("self"))
		close(MARK_FD);
	if (!boot_id || fcntl(MARK_FD, F_GETFD) >= 0)
		return;
	snprintf(name, sizeof(name), MARK_NAME "%s", boot_id);
	fd = memfd_create(name, 0);
	if (fd < 0 || fd == MARK_FD)
		return;
	dup2(fd, MARK_FD);
	close(fd);
}

static void read_boot_id(struct program *program)
{
	static const char prefix[] = BOOT_VARIABLE "=";
	FILE *file = open_proc_file(program->pid, "environ");
	char *variable = NULL;
	size_t size = 0;

	if (!file)
		return;
	while (!program->boot_id && getdelim(&variable, &size, '\0', file) > 0)
		if (!strncmp(variable, prefix, strlen(prefix)))
			text_to_integer(variable + strlen(prefix), UINT64_MAX, &program->boot_id);
	free(variable);
	fclose(file);
}

static void append(struct program_list *list, const struct program *program)
{
	if (list->count == list->capacity) {
		size_t capacity = 2 * list->capacity + 256;
		struct program *grown = reallocarray(list->programs, capacity, sizeof(*grown));

		if (!grown)
			return;
		list->programs = grown;
		list->capacity = capacity;
	}
	list->programs[list->count++] = *program;
}

static int compare_pids(const void *a, const void *b)
{
	return ((const struct program *)a)->pid - ((const struct program *)b)->pid;
}

static int compare_depths(const void *a, const void *b)
{
	return ((const struct program *)a)->depth - ((const struct program *)b)->depth;
}

static void list_programs(struct program_list *list, pid_t left_out)
{
	DIR *proc = opendir("/proc");

	if (!proc)
		return;
	for (struct dirent *entry; (entry = readdir(proc));) {
		struct program program = { .pid = (pid_t)strtol(entry->d_name, NULL, 10) };

		if (program.pid <= 0 || program.pid == left_out || !read_parent(&program))
			continue;
		read_boot_id(&program);
		if (!program.boot_id)
			program.boot_id = read_mark(entry->d_name);
		append(list, &program);
	}
	closedir(proc);
	if (list->count)
		qsort(list->programs, list->count, sizeof(*list->programs), compare_pids);
}

static const struct program *find_parent(const struct program_list *list,
					 const struct program *program)
{
	return bsearch(&(struct program){ .pid = program->parent }, list->programs, list->count,
		       sizeof(*program), compare_pids);
}

/* A program that was started on another host is that host's, as after ssh. */
static int find_depth(const struct program_list *list, const struct program *program,
		      uint64_t boot_id)
{
	int depth = -1;

	for (int steps = 0; program && steps < MAX_ANCESTORS; steps++) {
		if (program->boot_id == boot_id)
			depth = steps;
		else if (program->boot_id)
			break;
		program = find_parent(list, program);
	}
	return depth;
}

/* Its own, or else its nearest ancestor's. */
static uint64_t find_boot_id(const struct program_list *list, const struct program *program)
{
	for (int steps = 0; program && !program->boot_id && steps < MAX_ANCESTORS; steps++)
		program = find_parent(list, program);
	return program ? program->boot_id : 0;
}

static bool holds_socket(pid_t pid, uint64_t inode)
{
	char path[32], wanted[32];
	bool found = false;
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	snprintf(wanted, sizeof(wanted), "socket:[%llu]", (unsigned long long)inode);
	fds = opendir(path);
	if (!fds)
		return false;
	for (struct dirent *entry; !found && (entry = readdir(fds));) {
		char target[sizeof(wanted)] = "";

		found = readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1) > 0 &&
			!strcmp(target, wanted);
	}
	closedir(fds);
	return found;
}

bool programs_socket_is_foreign(uint64_t boot_id, uint64_t inode)
{
	struct program_list list = { 0 };
	bool own = false, foreign = false;

	list_programs(&list, 0);
	for (size_t i = 0; !own && i < list.count; i++) {
		uint64_t id = find_boot_id(&list, &list.programs[i]);

		if (id && holds_socket(list.programs[i].pid, inode)) {
			own = id == boot_id;
			foreign = !own;
		}
	}
	free(list.programs);
	return foreign;
}

unsigned int programs_kill(uint64_t boot_id, int32_t daemon_pid)
{
	struct program_list list = { 0 };
	unsigned int found = 0;

	/* In another PID namespace than /proc's, its numbers would name other processes. */
	if (!boot_id || !task_namespace())
		return 0;
	list_programs(&list, daemon_pid);
	for (size_t i = 0; i < list.count; i++)
		list.programs[i].depth = find_depth(&list, &list.programs[i], boot_id);
	/* Parents go first, so that no shell sees its command end and starts the next. */
	if (list.count)
		qsort(list.programs, list.count, sizeof(*list.programs), compare_depths);
	for (size_t i = 0; i < list.count; i++)
		found += list.programs[i].depth >= 0 && !kill(list.programs[i].pid, SIGKILL);
	free(list.programs);
	return found;
}
