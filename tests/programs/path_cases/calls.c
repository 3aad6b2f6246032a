#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cases.h"
#include "common/check.h"

/* What _FORTIFY_SOURCE calls. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int at, const char *path, int flags);
int __openat64_2(int at, const char *path, int flags);
char *__realpath_chk(const char *path, char *out, size_t room);
ssize_t __readlink_chk(const char *path, char *out, size_t size, size_t room);
ssize_t __readlinkat_chk(int at, const char *path, char *out, size_t size, size_t room);

static struct stat expected;

#define CHECK_STAT(type, call)                              \
	do {                                                \
		struct type status;                         \
		CHECK_OK(call);                             \
		CHECK_EQ(status.st_ino, expected.st_ino);   \
		CHECK_EQ(status.st_mode, expected.st_mode); \
		CHECK_EQ(status.st_rdev, expected.st_rdev); \
	} while (0)

#define CHECK_OPENS(call)                             \
	do {                                          \
		int fd = (call);                      \
		CHECK_STAT(stat, fstat(fd, &status)); \
		close(fd);                            \
	} while (0)

#define CHECK_STREAM(call)                                        \
	do {                                                      \
		FILE *stream = NOT_NULL(call);                    \
		CHECK_STAT(stat, fstat(fileno(stream), &status)); \
		fclose(stream);                                   \
	} while (0)

#define CHECK_PATH(call) CHECK_OK(strcmp(NOT_NULL(call), canonical))
/* Whatever the file system thinks of the request. */
#define CHECK_FOUND(call) CHECK((call) >= 0 || errno != ENOENT)

static void check_lookups(const char *path, int at)
{
	int watcher = inotify_init();
	struct statx extended;

	CHECK_STAT(stat, stat(path, &status));
	CHECK_STAT(stat64, stat64(path, &status));
	CHECK_STAT(stat, fstatat(at, path, &status, 0));
	CHECK_STAT(stat64, fstatat64(at, path, &status, 0));
	CHECK_OK(statx(at, path, 0, STATX_BASIC_STATS, &extended));
	CHECK_EQ(extended.stx_mode, expected.st_mode);
	CHECK_OK(access(path, R_OK));
	CHECK_OK(eaccess(path, R_OK));
	CHECK_OK(euidaccess(path, R_OK));
	CHECK_OK(faccessat(at, path, R_OK, 0));
	CHECK_OK(statfs(path, &(struct statfs){ 0 }));
	CHECK_OK(statfs64(path, &(struct statfs64){ 0 }));
	CHECK_OK(statvfs(path, &(struct statvfs){ 0 }));
	CHECK_OK(statvfs64(path, &(struct statvfs64){ 0 }));
	CHECK(pathconf(path, _PC_NAME_MAX) > 0);
	CHECK(inotify_add_watch(watcher, path, IN_MODIFY) >= 0);
	close(watcher);
	CHECK_FOUND(getxattr(path, "user.none", NULL, 0));
	CHECK_FOUND(listxattr(path, NULL, 0));
	CHECK_FOUND(setxattr(path, "user.none", "", 0, XATTR_REPLACE));
	CHECK_FOUND(removexattr(path, "user.none"));
}

static void check_without_following(const char *path, int at)
{
	char target[PATH_MAX];
	struct stat link;

	CHECK_OK(lstat(path, &link));
	if (S_ISLNK(link.st_mode)) {
		CHECK_EQ(readlink(path, target, sizeof(target)), link.st_size);
		CHECK_FAILS(open(path, O_RDONLY | O_NOFOLLOW), -1, ELOOP);
		return;
	}
	CHECK_STAT(stat64, lstat64(path, &status));
	CHECK_FAILS(readlink(path, target, sizeof(target)), -1, EINVAL);
	CHECK_FAILS(readlinkat(at, path, target, sizeof(target)), -1, EINVAL);
	CHECK_FAILS(__readlink_chk(path, target, 9, 9), -1, EINVAL);
	CHECK_FAILS(__readlinkat_chk(at, path, target, 9, 9), -1, EINVAL);
	CHECK_FOUND(lgetxattr(path, "user.none", NULL, 0));
	CHECK_FOUND(llistxattr(path, NULL, 0));
}

static void check_resolving(const char *path, const char *canonical)
{
	char resolved[PATH_MAX];

	CHECK_PATH(realpath(path, resolved));
	CHECK_PATH(realpath(path, NULL));
	CHECK_PATH(__realpath_chk(path, resolved, sizeof(resolved)));
	CHECK_PATH(canonicalize_file_name(path));
}

static void check_opening(const char *path, int at)
{
	CHECK_OPENS(open(path, O_RDONLY));
	CHECK_OPENS(open64(path, O_RDONLY));
	CHECK_OPENS(__open_2(path, O_RDONLY));
	CHECK_OPENS(__open64_2(path, O_RDONLY));
	CHECK_OPENS(openat(at, path, O_RDONLY));
	CHECK_OPENS(openat64(at, path, O_RDONLY));
	CHECK_OPENS(__openat_2(at, path, O_RDONLY));
	CHECK_OPENS(__openat64_2(at, path, O_RDONLY));
	CHECK_STREAM(fopen(path, "r"));
	CHECK_STREAM(fopen64(path, "r"));
	CHECK_STREAM(freopen(path, "r", fopen("/dev/null", "r")));
	CHECK_STREAM(freopen64(path, "r", fopen("/dev/null", "r")));
}

/* Returns a descriptor of the working directory. */
static int check_any(const char *path, const char *canonical)
{
	int at = open(".", O_RDONLY | O_DIRECTORY);

	/* The spelling comes first, so that it gets no help from an earlier call. */
	check_resolving(path, canonical);
	CHECK_OK(stat(canonical, &expected));
	check_lookups(path, at);
	check_without_following(path, at);
	CHECK_OK(chdir("/usr"));
	CHECK_STAT(stat, fstatat(at, path, &status, 0));
	CHECK_OK(fchdir(at));
	return at;
}

void check_file(const char *path, const char *canonical)
{
	int at = check_any(path, canonical);

	CHECK(S_ISREG(expected.st_mode));
	check_opening(path, at);
	CHECK_REFUSED(opendir(path), ENOTDIR);
	close(at);
}

void check_node(const char *path, const char *canonical)
{
	int at = check_any(path, canonical), fd = openat(at, path, O_RDWR);
	struct stat status;

	CHECK(S_ISCHR(expected.st_mode));
	CHECK_OK(fstat(fd, &status));
	CHECK_EQ(status.st_rdev, expected.st_rdev);
	close(fd);
	close(at);
}

void check_directory(const char *path, const char *canonical)
{
	int at = check_any(path, canonical);
	char name[PATH_MAX] = "";
	struct dirent64 **entries64;
	struct dirent **entries;
	int count = scandir(canonical, &entries, NULL, alphasort);

	CHECK(count > 2);
	check_opening(path, at);
	closedir(NOT_NULL(opendir(path)));
	CHECK_EQ(scandir(path, &entries, NULL, NULL), count);
	CHECK_EQ(scandir64(path, &entries64, NULL, NULL), count);
	CHECK_EQ(scandirat(at, path, &entries, NULL, NULL), count);
	CHECK_EQ(scandirat64(at, path, &entries64, NULL, NULL), count);
	CHECK_OK(chdir(path));
	CHECK(readlink("/proc/self/cwd", name, sizeof(name)) == (ssize_t)strlen(canonical));
	CHECK_PATH(getcwd(name, sizeof(name)));
	CHECK_PATH(get_current_dir_name());
	CHECK_OK(fchdir(at));
	close(at);
}
