#include "daemon/programs.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/task.h"
#include "base/text.h"

/* Pids are not read at one instant, so a chain of parents could lead in a circle. */
#define MAX_ANCESTORS 256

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
		append(list, &program);
	}
	closedir(proc);
	if (list->count)
		qsort(list->programs, list->count, sizeof(*list->programs), compare_pids);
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
		program = bsearch(&(struct program){ .pid = program->parent }, list->programs,
				  list->count, sizeof(*program), compare_pids);
	}
	return depth;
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
