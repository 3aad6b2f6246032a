/* Prints what each version of some libc functions does. A preload must change none of it. */
#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
__asm__(".symver old_realpath, realpath@GLIBC_2.2.5");
__asm__(".symver old_nftw, nftw@GLIBC_2.2.5");
__asm__(".symver old_glob, glob@GLIBC_2.2.5");
__asm__(".symver old_quick_exit, quick_exit@GLIBC_2.10");
#else
#define old_realpath realpath
#define old_nftw nftw
__asm__(".symver old_glob, glob@GLIBC_2.17");
__asm__(".symver old_quick_exit, quick_exit@GLIBC_2.17");
#endif

extern __typeof__(realpath) old_realpath;
extern __typeof__(nftw) old_nftw;
extern __typeof__(glob) old_glob;
extern __typeof__(quick_exit) old_quick_exit;
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *library);
extern void *__dso_handle;

/* The old one refuses to allocate. */
static void try_realpath(const char *age, __typeof__(realpath) *function)
{
	char *path = function("/usr/../usr", NULL);

	printf("%s realpath: %s\n", age, path ? path : strerror(errno));
	free(path);
}

static int skip(const char *path, const struct stat *status, int type, struct FTW *position)
{
	return FTW_SKIP_SUBTREE;
}

/* The old one ignores this flag. */
static void try_nftw(const char *age, __typeof__(nftw) *function)
{
	printf("%s nftw: %d\n", age, function("/usr", skip, 4, FTW_ACTIONRETVAL));
}

static int say_stat(const char *path, struct stat *status)
{
	puts("stat");
	return -1;
}

static int say_lstat(const char *path, struct stat *status)
{
	puts("lstat");
	return -1;
}

/* The old one's callers leave gl_lstat unset. */
static void try_glob(const char *age, __typeof__(glob) *function)
{
	glob_t matches = { .gl_stat = say_stat, .gl_lstat = say_lstat };

	printf("%s glob: ", age);
	function("/usr", GLOB_ALTDIRFUNC, NULL, &matches);
}

static void exit_with_one(void *unused)
{
	_exit(1);
}

/* The old one runs thread-local destructors. */
static void try_quick_exit(const char *age, void (*function)(int))
{
	int status;

	fflush(stdout);
	if (!fork()) {
		__cxa_thread_atexit_impl(exit_with_one, NULL, &__dso_handle);
		function(0);
	}
	wait(&status);
	printf("%s quick_exit: %d\n", age, WEXITSTATUS(status));
}

int main(void)
{
	try_realpath("new", realpath);
	try_realpath("old", old_realpath);
	try_nftw("new", nftw);
	try_nftw("old", old_nftw);
	try_glob("new", glob);
	try_glob("old", old_glob);
	try_quick_exit("new", quick_exit);
	try_quick_exit("old", old_quick_exit);
	return 0;
}
