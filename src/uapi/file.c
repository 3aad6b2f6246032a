#include "uapi/file.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "objects/process.h"

struct file **file_table;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int table_used;
static pid_t table_owner;

static void adopt_table(void)
{
	pthread_mutex_init(&table_lock, NULL);
	table_owner = getpid();
}

/* A child of vfork() closes descriptors of its own, but shares its parent's table. */
static bool owns_table(void)
{
	return getpid() == table_owner;
}

void *file_create(const struct file_ops *ops, size_t size, struct process *process)
{
	struct file *file = calloc(1, size);

	if (file)
		*file = (struct file){ .ops = ops, .references = 1, .process = process };
	return file;
}

static bool is_inherited(const struct file *file)
{
	return file->process && file->process != load_relaxed(&current_process);
}

int file_check_owner(const struct file *file)
{
	if (likely(!is_inherited(file)))
		return 0;
	return refuse(
		EIO,
		"a forked child cannot use its parent's RDMA objects; open the device again in the child");
}

void file_put(struct file *file)
{
	int cancel_state;

	if (!file || fetch_add(&file->references, -1) != 1 || is_inherited(file))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (file->ops->release)
		file->ops->release(file);
	free(file);
	pthread_setcancelstate(cancel_state, NULL);
}

static void replace(unsigned int fd, struct file *file)
{
	struct file *old;

	pthread_mutex_lock(&table_lock);
	old = file_table[fd];
	store_release(&file_table[fd], file);
	store_relaxed(&table_used, max_u64(table_used, fd + 1));
	pthread_mutex_unlock(&table_lock);
	file_put(old);
}

static void create_table(void)
{
	table_owner = getpid();
	pthread_atfork(NULL, NULL, adopt_table);
	store_release(&file_table, memory_reserve(FD_LIMIT * sizeof(void *)));
}

static int identify(int fd, struct stat *status)
{
	return (int)raw_syscall(SYS_fstat, fd, status);
}

int file_track(int fd, struct file *file)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct stat status = { 0 };

	pthread_once(&once, create_table);
	if (!file || !file_table || fd >= FD_LIMIT || identify(fd, &status)) {
		file_put(file);
		return -ENOMEM;
	}
	file->device = status.st_dev;
	file->inode = status.st_ino;
	replace(fd, file);
	return 0;
}

int file_install(int fd, struct file *file)
{
	int error = file_track(fd, file);

	if (error)
		raw_close(fd);
	return error ? error : fd;
}

struct file *file_get(int fd)
{
	struct stat status = { 0 };
	struct file *file;

	if (likely(!file_peek(fd)))
		return NULL;
	pthread_mutex_lock(&table_lock);
	file = file_table[fd];
	if (file)
		fetch_add(&file->references, 1);
	pthread_mutex_unlock(&table_lock);
	if (!file || (!identify(fd, &status) && status.st_dev == file->device &&
		      status.st_ino == file->inode))
		return file;
	file_closed(fd, fd);
	file_put(file);
	return NULL;
}

void file_duplicated(int from, int to)
{
	if (from == to || (!file_peek(from) && !file_peek(to)) || to >= FD_LIMIT || !owns_table())
		return;
	replace(to, file_get(from));
}

void file_closed(unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < load_relaxed(&table_used); fd++)
		if (file_peek((int)fd) && owns_table())
			replace(fd, NULL);
}
