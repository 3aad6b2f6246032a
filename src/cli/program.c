#include "cli/program.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/log.h"

/* Finds it as execvp() will. */
static bool find_program(const char *command, char path[PATH_MAX], struct stat *status)
{
	const char *directories = strchr(command, '/') ? "" : getenv("PATH");

	for (const char *start = directories ? directories : "/bin:/usr/bin";; start++) {
		int length = (int)strcspn(start, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", length, start, length ? "/" : "", command);
		if (!stat(path, status) && S_ISREG(status->st_mode) && !access(path, X_OK))
			return true;
		start += length;
		if (!*start)
			return false;
	}
}

static bool has_interpreter(int fd, const Elf64_Ehdr *header)
{
	Elf64_Phdr segment;

	for (unsigned int i = 0; i < header->e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(header->e_phoff + i * sizeof(segment))) == sizeof(segment) &&
		    segment.p_type == PT_INTERP)
			return true;
	return false;
}

static const char *linking_problem(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *problem = NULL;
	Elf64_Ehdr header;

	if (fd < 0)
		return NULL;
	if (read(fd, &header, sizeof(header)) == sizeof(header) &&
	    !memcmp(header.e_ident, ELFMAG, SELFMAG)) {
		if (header.e_ident[EI_CLASS] != ELFCLASS64)
			problem =
				"is a 32-bit program, so it cannot see the device; build it for 64 bits";
		else if (!has_interpreter(fd, &header))
			problem =
				"is statically linked, so it cannot see the device (its children can); link it with libc dynamically, or use --mount if it only reads sysfs";
	}
	close(fd);
	return problem;
}

void program_warn_if_no_preload(const char *command)
{
	char path[PATH_MAX];
	struct stat status;
	const char *problem;

	if (!find_program(command, path, &status))
		return;
	if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
	    (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
	    (getuid() && getxattr(path, "security.capability", NULL, 0) > 0))
		problem =
			"is setuid, setgid or has capabilities, so it cannot see the device; run a plain copy of it";
	else
		problem = linking_problem(path);
	if (problem)
		log_line(LOG_WARN, "%s %s", path, problem);
}
