#include "daemon/state_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "daemon/descriptors.h"

int state_file_failure(const struct state_file *file, const char *what, int error,
		       struct reason *reason)
{
	if (error == -EMFILE)
		return descriptors_exhausted(reason);
	return because(reason, -error,
		       "cannot %s in %.150s: %s; free some space there, or set another UROCE_DIR",
		       what, file->directory.path, strerror(-error));
}

int state_file_reserve(const struct state_file *file, const void *part, size_t size,
		       struct reason *reason)
{
	/* Without this, a full file system would be a SIGBUS in some program. */
	int error = posix_fallocate(file->fd, (const char *)part - (const char *)file->state,
				    (off_t)size);

	return error ? state_file_failure(file, "grow the state", -error, reason) : 0;
}

static int reserve_start(const struct state_file *file, const struct settings *settings,
			 struct reason *reason)
{
	const struct state *state = file->state;
	size_t devices = max_u64(host_list_adapters(&settings->hosts), settings->netdev_count + 1);
	size_t counters = devices * sizeof(struct counters);
	int error = state_file_reserve(
		file, state, offsetof(struct state, devices) + devices * sizeof(struct device),
		reason);

	if (error || (error = state_file_reserve(file, state->daemon_counters, counters, reason)))
		return error;
	return state_file_reserve(file, state->shared_counters, counters, reason);
}

int state_file_create(struct state_file *file, const struct settings *settings,
		      struct reason *reason)
{
	file->fd = directory_open_file(&file->directory, STATE_FILE, O_RDWR | O_CREAT | O_EXCL);
	if (file->fd < 0 || ftruncate(file->fd, sizeof(*file->state)))
		return state_file_failure(file, "create the state",
					  file->fd < 0 ? file->fd : -errno, reason);
	file->state = memory_map(file->fd, 0, sizeof(*file->state));
	if (!file->state)
		return state_file_failure(file, "map the state", -errno, reason);
	return reserve_start(file, settings, reason);
}

int state_file_adopt(struct state_file *file, struct reason *reason)
{
	file->fd = directory_open_file(&file->directory, STATE_FILE, O_RDWR);
	return state_map(file->fd, &file->state, reason);
}

bool state_file_is_deleted(const struct state_file *file)
{
	struct stat status;

	return !fstat(file->fd, &status) && !status.st_nlink;
}

bool state_file_is_in_directory(const struct state_file *file)
{
	struct stat ours, current;

	return !fstat(file->fd, &ours) && !fstatat(file->directory.fd, STATE_FILE, &current, 0) &&
	       ours.st_ino == current.st_ino;
}
