/*
 * ftw() and nftw() walk inside libc. Where such a walk should enter one of our trees, a second one
 * covers the physical tree, and its paths are shown as parts of the first.
 */
#include <ftw.h>
#include <stdio.h>

#include "base/fd.h"
#include "preload/place.h"
#include "preload/trees.h"
#include "preload/versions.h"

typedef int visit_fn(const char *path, const struct stat *status, int type, struct FTW *position);
typedef int old_visit_fn(const char *path, const struct stat *status, int type);
typedef int nftw_fn(const char *path, visit_fn *visit, int descriptors, int flags);

struct walk {
	nftw_fn *nftw;
	visit_fn *visit; /* the program's: this or the next */
	old_visit_fn *old_visit;
	int descriptors, flags;
	/* In a second walk, its top: */
	const char *shown;
	size_t physical_length;
	int base, level;
};

/* The callback has no argument for it. */
static _Thread_local const struct walk *current;

static int tell_program(const struct walk *walk, const char *path, const struct stat *status,
			int type, struct FTW *position)
{
	int result = walk->visit ? walk->visit(path, status, type, position)
				 : walk->old_visit(path, status, type == FTW_SLN ? FTW_NS : type);

	current = walk; /* the program may have walked too */
	return result;
}

static int visit_ours(const char *physical, const struct stat *status, int type,
		      struct FTW *position)
{
	const struct walk *walk = current;
	const char *name = trees_public_path(physical);
	struct FTW shown_position = { walk->base, walk->level + position->level };
	dev_t number = name && type == FTW_F ? trees_device_number(name) : 0;
	struct stat shown_status = *status;
	char shown[2 * PATH_MAX];

	snprintf(shown, sizeof(shown), "%s%s", walk->shown,
		 position->level ? physical + walk->physical_length : "");
	if (position->level)
		shown_position.base = (int)(strrchr(shown, '/') + 1 - shown);
	if (number)
		trees_pose_as_device(&shown_status, number);
	return tell_program(walk, shown, &shown_status, type, &shown_position);
}

static size_t length_without_slashes(const char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	return length;
}

static int walk_ours(const struct walk *outer, const char *physical, const char *path, int level)
{
	struct walk walk = *outer;
	char shown[PATH_MAX];
	const char *slash;
	int result;

	copy_string(shown, min_u64(length_without_slashes(path) + 1, sizeof(shown)), path);
	slash = strrchr(shown, '/');
	walk.shown = shown;
	walk.physical_length = length_without_slashes(physical);
	walk.base = slash ? (int)(slash + 1 - shown) : 0;
	walk.level = level;
	current = &walk;
	result = walk.nftw(physical, visit_ours, walk.descriptors, walk.flags);
	current = outer;
	return result;
}

static NOINLINE int walk_trees(const struct walk *walk, unsigned int found, const char *parent,
			       int level)
{
	char physical[PATH_MAX], path[PATH_MAX];
	int result = 0;

	for (unsigned int i = 0; !result && i < TREES; i++) {
		if (!(found >> i & 1) || !trees_locate(&trees[i], physical))
			continue;
		snprintf(path, sizeof(path), "%s/%s", parent, trees[i].name);
		result = walk_ours(walk, physical, path, level + 1);
	}
	return result;
}

static int visit_real(const char *path, const struct stat *status, int type, struct FTW *position)
{
	const struct walk *walk = current;
	bool is_directory = type == FTW_D || type == FTW_DP;
	unsigned int found = is_directory ? trees_in_directory(status->st_dev, status->st_ino) : 0;
	struct place place;
	int result;

	place_find(&place, AT_FDCWD, walk->flags & FTW_CHDIR ? path + position->base : path,
		   type != FTW_SL);
	if (type == FTW_SLN && (place.name || place_find_through_links(&place)) &&
	    !raw_syscall(SYS_faccessat, AT_FDCWD, place.real, F_OK))
		return walk_ours(walk, place.real, path, position->level);
	if (place.name && place.real == place.buffer && position->level) /* the kernel's device */
		return 0;
	if (type == FTW_DP && (result = walk_trees(walk, found, path, position->level)))
		return result;
	result = tell_program(walk, path, status, type, position);
	return result || type != FTW_D ? result : walk_trees(walk, found, path, position->level);
}

static int start_walk(const char *path, struct walk walk)
{
	const struct walk *outer = current;
	struct place place;
	int result;

	place_find(&place, AT_FDCWD, path, !(walk.flags & FTW_PHYS));
	current = &walk;
	if (place.name) {
		result = walk_ours(&walk, place.buffer, path, 0);
	} else if (place.real != path) { /* it only passes through a tree */
		result = walk_ours(&walk, place.real, path, 0);
	} else {
		result = walk.nftw(path, visit_real, walk.descriptors, walk.flags);
		if (result == -1 && place_retry(&place))
			result = walk_ours(&walk, place.real, path, 0);
	}
	current = outer;
	return result;
}

#define NFTW_PARAMETERS (const char *path, visit_fn *visit, int descriptors, int flags)
#define NFTW_BODY                                                          \
	return start_walk(path, (struct walk){ .nftw = next,               \
					       .visit = visit,             \
					       .descriptors = descriptors, \
					       .flags = flags })

WRAP_NFTW(int, nftw, NFTW_PARAMETERS, NFTW_BODY)
WRAP_NFTW(int, nftw64, NFTW_PARAMETERS, NFTW_BODY)

#define WRAP_FTW(name)                                                                \
	WRAP(int, name, (const char *path, old_visit_fn *visit, int descriptors))     \
	{                                                                             \
		return start_walk(path, (struct walk){ .nftw = NEXT(nftw),            \
						       .old_visit = visit,            \
						       .descriptors = descriptors }); \
	}

WRAP_FTW(ftw)
WRAP_FTW(ftw64)
