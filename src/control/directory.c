#include "control/directory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/fd.h"

static const char *fixed_path;

void directory_set_default(const char *path)
{
	fixed_path = path;
}

/* The same for every session of a user, which $XDG_RUNTIME_DIR is not. */
static void default_path(char *path, size_t size)
{
	struct stat namespace = { 0 };

	stat("/proc/thread-self/ns/net", &namespace);
	snprintf(path, size, "%s/uroce-%u-%lu", access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm",
		 geteuid(), (unsigned long)namespace.st_ino);
}

static bool has_file(const struct directory *directory, const char *name)
{
	struct stat status;

	return !fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW);
}

static bool has_lock_file(const struct directory *directory)
{
	return has_file(directory, START_LOCK_FILE) || has_file(directory, DAEMON_LOCK_FILE);
}

/* We replace and remove files of these names, and never make one before a lock file. */
static int check_contents(const struct directory *directory, bool create, struct reason *reason)
{
	static const char *const names[] = {
		STATE_FILE,   SOCKET_FILE, LEASE_FILE, LOG_FILE,
		LIBRARY_LINK, "sys/class", "sys/bus",  "dev/infiniband"
	};

	if (has_lock_file(directory))
		return 0;
	if (!create)
		return because(reason, ENOENT,
			       "no devices were started in %.150s; start them with `uroce up`",
			       directory->path);
	/* Another command may have started the devices since the first look. */
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (has_file(directory, names[i]) && !has_lock_file(directory))
			return because(
				reason, EEXIST,
				"%.150s/%s is not uroce's; move it away, or set UROCE_DIR to a directory of its own",
				directory->path, names[i]);
	return 0;
}

static int make_private(struct directory *directory, bool create, struct reason *reason)
{
	struct stat status;
	int error;

	if (fstat(directory->fd, &status) || status.st_uid != geteuid())
		return because(
			reason, EACCES,
			"the state directory %.150s belongs to another user; set UROCE_DIR to one of your own",
			directory->path);
	if (status.st_mode & (S_IWGRP | S_IWOTH) && status.st_mode & S_ISVTX)
		return because(
			reason, EACCES,
			"the state directory %.150s is shared with other users; set UROCE_DIR to a directory of its own",
			directory->path);
	error = check_contents(directory, create, reason);
	if (error)
		return error;
	if (status.st_mode & (S_IRWXG | S_IRWXO) && fchmod(directory->fd, S_IRWXU))
		return because(reason, errno,
			       "cannot make %.150s private: %m; set another UROCE_DIR",
			       directory->path);
	return 0;
}

/* Not through libc, or ThreadSanitizer would see the descriptor opened and never closed. */
static int open_privately(int parent, const char *path, int flags)
{
	int fd = (int)raw_syscall(SYS_openat, parent, path, flags, S_IRUSR | S_IWUSR);

	return fd < 0 ? fd : fd_own(fd);
}

int directory_open(struct directory *directory, bool create, struct reason *reason)
{
	const char *setting = fixed_path ? fixed_path : getenv("UROCE_DIR");
	bool chosen = setting && *setting;
	char path[PATH_MAX], absolute[PATH_MAX];
	int error;

	directory->fd = -1;
	if (chosen)
		copy_string(path, sizeof(path), setting);
	else
		default_path(path, sizeof(path));
	if (create) {
		make_parent_directories(AT_FDCWD, path);
		mkdir(path, S_IRWXU);
	}
	/* The default lies where anyone can plant a link. */
	directory->fd = open_privately(
		AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (chosen ? 0 : O_NOFOLLOW));
	if (directory->fd < 0)
		return because(
			reason, -directory->fd,
			"cannot open the state directory %.150s: %s; set UROCE_DIR to one of your own",
			path, strerror(-directory->fd));
	if (realpath(path, absolute) && strlen(absolute) < sizeof(directory->path)) {
		copy_string(directory->path, sizeof(directory->path), absolute);
		error = make_private(directory, create, reason);
	} else {
		error = because(reason, ENAMETOOLONG,
				"UROCE_DIR is too long; choose a shorter path");
	}
	if (error)
		directory_close(directory);
	return error;
}

void directory_close(struct directory *directory)
{
	fd_release(&directory->fd);
}

int directory_open_file(const struct directory *directory, const char *name, int flags)
{
	return open_privately(directory->fd, name, flags | O_CLOEXEC | O_NOFOLLOW);
}

int directory_lock(const struct directory *directory, const char *name, int operation)
{
	int fd = directory_open_file(directory, name, O_RDWR | O_CREAT);
	int error;

	if (fd < 0)
		return fd;
	do
		error = (int)raw_syscall(SYS_flock, fd, operation);
	while (error == -EINTR);
	if (!error)
		return fd;
	fd_release(&fd);
	return error;
}

int directory_map_state(const struct directory *directory, struct state **state,
			struct reason *reason)
{
	int fd = directory_open_file(directory, STATE_FILE, O_RDWR);
	int error;

	if (fd < 0)
		return because(reason, -fd,
			       "cannot open the devices' state: %s; start them with `uroce up`",
			       strerror(-fd));
	error = state_map(fd, state, reason);
	fd_release(&fd);
	return error;
}

/* A socket's address holds only a short path, so it goes by way of the open directory. */
static int use_socket(const struct directory *directory, long call, int flags)
{
	int fd = fd_own(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int error;

	if (fd < 0)
		return fd;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d/" SOCKET_FILE,
		 directory->fd);
	do
		error = (int)raw_syscall(call, fd, &address, sizeof(address));
	while (error == -EINTR);
	if (!error)
		return fd;
	fd_release(&fd);
	return error;
}

int directory_listen(const struct directory *directory)
{
	int fd;

	unlinkat(directory->fd, SOCKET_FILE, 0);
	fd = use_socket(directory, SYS_bind, SOCK_NONBLOCK);
	if (fd >= 0 && listen(fd, SOMAXCONN)) {
		fd_release(&fd);
		return -EIO;
	}
	return fd;
}

int directory_connect(const struct directory *directory)
{
	return use_socket(directory, SYS_connect, 0);
}

int directory_post(const struct directory *directory, enum control_op op, uint32_t number)
{
	int fd = use_socket(directory, SYS_connect, SOCK_NONBLOCK);
	int error = fd < 0 ? fd : control_post(fd, op, number);

	if (!error)
		return fd;
	fd_release(&fd);
	return error;
}

int lease_mark_process(int lease, uint32_t slot)
{
	struct flock lock = { .l_type = F_RDLCK, .l_start = slot, .l_len = 1 };

	return fcntl(lease, F_OFD_SETLK, &lock) ? -errno : 0;
}

bool lease_has_process(int lease, uint32_t slot)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = slot, .l_len = 1 };

	return !fcntl(lease, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static struct flock mark_lock(uint64_t mark, short type)
{
	return (struct flock){ .l_type = type,
			       .l_start = (off_t)(mark >> 3 | 1ULL << 61),
			       .l_len = 1 };
}

void lease_set_mark(int lease, uint64_t mark, bool set)
{
	struct flock lock = mark_lock(mark, set ? F_RDLCK : F_UNLCK);

	fcntl(lease, F_OFD_SETLK, &lock);
}

bool lease_others_have_mark(int lease, uint64_t mark)
{
	struct flock lock = mark_lock(mark, F_WRLCK);

	return !fcntl(lease, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static uint64_t inode_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : status.st_ino;
}

int lease_set_owner(int lease, uint32_t slot, int process_file)
{
	uint64_t inode = inode_of(process_file);

	return pwrite(lease, &inode, sizeof(inode), (off_t)(slot * sizeof(inode))) < 0 ? -errno : 0;
}

bool lease_is_owner(int lease, uint32_t slot, int process_file)
{
	uint64_t inode;

	return pread(lease, &inode, sizeof(inode), (off_t)(slot * sizeof(inode))) ==
		       sizeof(inode) &&
	       inode == inode_of(process_file);
}
