/* The walks print what `find -printf '%d %y %p\n'` does; the listings print names. */
#include <dirent.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "cases.h"
#include "common/check.h"

static void print_entry(int level, const struct stat *status, const char *path)
{
	printf("%d %c %s\n", level, "?pc?d?b?f?l?s???"[IFTODT(status->st_mode)], path);
}

static int visit(const char *path, const struct stat *status, int type, struct FTW *position)
{
	const char *slash = strrchr(path, '/');

	CHECK_EQ(position->base, slash ? slash + 1 - path : 0);
	print_entry(position->level, status, path);
	return 0;
}

static int visit_by_name(const char *path, const struct stat *status, int type)
{
	return puts(path) < 0;
}

static void walk_by_fts(const char *path, int options, bool list_children)
{
	FTS *walk = NOT_NULL(fts_open((char *[]){ (char *)path, NULL }, options, NULL));
	int depth = 0;

	for (FTSENT *entry; (entry = fts_read(walk));) {
		struct stat status;

		depth -= entry->fts_info == FTS_DP || entry->fts_info == FTS_DNR;
		CHECK_EQ(entry->fts_level, depth);
		CHECK_EQ(entry->fts_pathlen, strlen(entry->fts_path));
		if (entry->fts_info == FTS_DP || entry->fts_info == FTS_DNR)
			continue;
		CHECK_OK(lstat(entry->fts_accpath, &status));
		print_entry(entry->fts_level, entry->fts_statp, entry->fts_path);
		depth += entry->fts_info == FTS_D;
		if (list_children)
			fts_children(walk, 0);
	}
	CHECK_OK(fts_close(walk));
}

static void list_by_readdir(const char *path)
{
	DIR *stream = NOT_NULL(opendir(path));

	while (readdir64(stream))
		;
	rewinddir(stream);
	for (struct dirent *entry; (entry = readdir(stream));)
		puts(entry->d_name);
	CHECK(!readdir(stream));
	closedir(stream);
}

static void list_by_readdir_r(const char *path)
{
	DIR *stream = NOT_NULL(opendir(path));
	struct dirent entry, *result;

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
	while (!readdir_r(stream, &entry, &result) && result)
		puts(entry.d_name);
	closedir(stream);
}

static void list_by_scandir(const char *path)
{
	struct dirent **entries;
	int count = scandir(path, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		CHECK(!i || strcmp(entries[i - 1]->d_name, entries[i]->d_name) < 0);
		puts(entries[i]->d_name);
	}
}

static void list_by_glob(const char *pattern)
{
	glob_t matches;

	CHECK_OK(glob(pattern, GLOB_MARK, NULL, &matches));
	for (size_t i = 0; i < matches.gl_pathc; i++)
		puts(matches.gl_pathv[i]);
	globfree(&matches);
}

void print_walk(const char *way, const char *path)
{
	if (!strcmp(way, "nftw"))
		CHECK_OK(nftw(path, visit, 4, FTW_PHYS));
	else if (!strcmp(way, "nftw-depth"))
		CHECK_OK(nftw(path, visit, 4, FTW_PHYS | FTW_DEPTH | FTW_CHDIR));
	else if (!strcmp(way, "ftw"))
		CHECK_OK(ftw(path, visit_by_name, 4));
	else if (!strcmp(way, "fts"))
		walk_by_fts(path, FTS_PHYSICAL, false);
	else if (!strcmp(way, "fts-children"))
		walk_by_fts(path, FTS_PHYSICAL | FTS_NOCHDIR, true);
	else if (!strcmp(way, "fts-logical"))
		walk_by_fts(path, FTS_LOGICAL, false);
	else if (!strcmp(way, "readdir"))
		list_by_readdir(path);
	else if (!strcmp(way, "readdir_r"))
		list_by_readdir_r(path);
	else if (!strcmp(way, "scandir"))
		list_by_scandir(path);
	else if (!strcmp(way, "glob"))
		list_by_glob(path);
	else
		FAIL("'%s' is no way to walk", way);
}
