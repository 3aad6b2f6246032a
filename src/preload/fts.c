/*
 * fts_read() walks inside libc. Where such a walk should enter one of our trees, it takes a detour:
 * a second walk covers the physical tree, and its entries are shown as parts of the first.
 */
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fd.h"
#include "base/spinlock.h"
#include "preload/place.h"
#include "preload/trees.h"
#include "preload/wrap.h"

struct detour {
	struct detour *next;
	FTS *outer, *inner;
	FTSENT *parent;		/* whose last visit waits for its trees, or NULL */
	unsigned int unvisited; /* a bit for each of those */
	/* The top of the inner walk, as the program sees it. */
	FTSENT *top_parent;
	short top_level;
	size_t top_length, physical_length;
	/* The entry that the program holds, and what libc had put in it. */
	FTSENT *entry, original;
	char shown[2 * PATH_MAX];
};

static struct detour *detours;
static struct spinlock detours_lock;

static FTSENT *read_real(FTS *walk);
static int close_real(FTS *walk);

static struct detour *find_detour(const FTS *outer)
{
	struct detour *detour;

	if (likely(!load_relaxed(&detours)))
		return NULL;
	spin_lock(&detours_lock);
	for (detour = detours; detour && detour->outer != outer;)
		detour = detour->next;
	spin_unlock(&detours_lock);
	return detour;
}

static struct detour *start_detour(FTS *outer)
{
	struct detour *detour = calloc(1, sizeof(*detour));

	if (!detour)
		return NULL;
	detour->outer = outer;
	spin_lock(&detours_lock);
	detour->next = detours;
	store_relaxed(&detours, detour);
	spin_unlock(&detours_lock);
	return detour;
}

static void disguise(struct detour *detour, FTSENT *entry)
{
	const char *name = trees_public_path(entry->fts_path);
	bool is_top = entry->fts_level == FTS_ROOTLEVEL;
	size_t top = detour->top_length;

	detour->entry = entry;
	memcpy(&detour->original, entry, offsetof(FTSENT, fts_statp));
	copy_string(detour->shown + top, sizeof(detour->shown) - top,
		    is_top ? "" : entry->fts_path + detour->physical_length);
	entry->fts_path = detour->shown;
	entry->fts_pathlen = strlen(detour->shown);
	entry->fts_level += detour->top_level;
	if (is_top)
		entry->fts_parent = detour->top_parent;
	if (!name)
		return;
	entry->fts_accpath = (char *)name;
	if (entry->fts_info == FTS_F && trees_device_number(name)) {
		entry->fts_info = FTS_DEFAULT;
		if (!(detour->inner->fts_options & FTS_NOSTAT))
			trees_pose_as_device(entry->fts_statp, trees_device_number(name));
	}
}

static FTSENT *undisguise(struct detour *detour)
{
	FTSENT *entry = detour->entry;

	if (!entry)
		return NULL;
	entry->fts_path = detour->original.fts_path;
	entry->fts_accpath = detour->original.fts_accpath;
	entry->fts_pathlen = detour->original.fts_pathlen;
	entry->fts_level = detour->original.fts_level;
	entry->fts_parent = detour->original.fts_parent;
	detour->entry = NULL;
	return entry;
}

static void close_inner(struct detour *detour)
{
	undisguise(detour);
	if (detour->inner)
		close_real(detour->inner);
	detour->inner = NULL;
}

static void end_detour(struct detour *detour)
{
	struct detour **link = &detours;

	close_inner(detour);
	spin_lock(&detours_lock);
	while (*link != detour)
		link = &(*link)->next;
	store_relaxed(link, detour->next);
	spin_unlock(&detours_lock);
	free(detour);
}

/* `shown` must hold the path of its top. */
static void open_inner(struct detour *detour, char *physical, FTSENT *parent)
{
	const FTS *outer = detour->outer;
	int (*order)(const FTSENT **, const FTSENT **) = (void *)outer->fts_compar;

	detour->physical_length = strlen(physical);
	detour->physical_length -= physical[detour->physical_length - 1] == '/';
	detour->top_length = strlen(detour->shown);
	detour->top_length -= detour->shown[detour->top_length - 1] == '/';
	detour->top_parent = parent;
	detour->top_level = (short)(parent->fts_level + 1);
	detour->inner = fts_open((char *[]){ physical, NULL },
				 (outer->fts_options & FTS_OPTIONMASK) | FTS_NOCHDIR, order);
}

static void open_next_tree(struct detour *detour)
{
	const struct tree *tree = &trees[__builtin_ctz(detour->unvisited)];
	FTSENT *parent = detour->parent;
	char physical[PATH_MAX];

	detour->unvisited &= detour->unvisited - 1;
	if (!trees_locate(tree, physical))
		return;
	snprintf(detour->shown, sizeof(detour->shown), "%.*s/%s",
		 parent->fts_pathlen - (parent->fts_path[parent->fts_pathlen - 1] == '/'),
		 parent->fts_path, tree->name);
	open_inner(detour, physical, parent);
}

/* The detour's next entry. At its end, the entry that waited for it, or NULL. */
static FTSENT *read_detour(struct detour *detour)
{
	FTSENT *entry;

	undisguise(detour);
	while (detour->inner || detour->unvisited) {
		if (!detour->inner) {
			open_next_tree(detour);
		} else if ((entry = read_real(detour->inner))) {
			disguise(detour, entry);
			return entry;
		} else {
			close_inner(detour);
		}
	}
	entry = detour->parent;
	end_detour(detour);
	return entry;
}

static FTSENT *visit_trees_first(FTS *walk, FTSENT *parent)
{
	unsigned int found = trees_in_directory(parent->fts_dev, parent->fts_ino);
	struct detour *detour = found ? start_detour(walk) : NULL;

	if (!detour)
		return parent;
	detour->parent = parent;
	detour->unvisited = found;
	return read_detour(detour);
}

/* Returns the entry, the first of a detour that replaces it, or NULL if it is to be hidden. */
static FTSENT *replace_if_ours(FTS *walk, FTSENT *entry)
{
	bool is_root = entry->fts_level == FTS_ROOTLEVEL;
	bool is_missing = entry->fts_info == FTS_SLNONE || (is_root && entry->fts_info == FTS_NS);
	struct detour *detour;
	struct place place;

	place_find(&place, AT_FDCWD, entry->fts_accpath, entry->fts_info != FTS_SL);
	if (is_missing)
		place_find_through_links(&place);
	if (likely(place.real != place.buffer && !(is_root && place.name)))
		return entry;
	if (is_missing && raw_syscall(SYS_faccessat, AT_FDCWD, place.buffer, F_OK))
		return entry;
	fts_set(walk, entry, FTS_SKIP);
	if (entry->fts_info == FTS_D)
		read_real(walk); /* its second visit */
	/* Anything else is a device of the kernel's. */
	detour = is_root || is_missing ? start_detour(walk) : NULL;
	if (!detour)
		return NULL;
	copy_string(detour->shown, PATH_MAX, entry->fts_path);
	open_inner(detour, place.buffer, entry->fts_parent);
	return read_detour(detour);
}

static FTSENT *read_with_detours(FTS *walk)
{
	struct detour *detour = find_detour(walk);
	FTSENT *entry = detour ? read_detour(detour) : NULL;

	while (!entry) {
		const FTSENT *previous = walk->fts_cur;
		bool was_directory = previous && previous->fts_info == FTS_D;

		entry = read_real(walk);
		if (!entry)
			return NULL;
		if (entry->fts_info != FTS_DP)
			entry = replace_if_ours(walk, entry);
		else if (!was_directory) /* or else the program has skipped its content */
			entry = visit_trees_first(walk, entry);
	}
	return entry;
}

/* The forms with 64 are the same functions on 64-bit Linux. */
#define WRAP_FTS(fts)                                                                           \
	WRAP(FTSENT *, fts##_read, (FTS * walk))                                                \
	{                                                                                       \
		return read_with_detours(walk);                                                 \
	}                                                                                       \
	WRAP(FTSENT *, fts##_children, (FTS * walk, int options))                               \
	{                                                                                       \
		struct detour *detour = find_detour(walk);                                      \
		FTSENT *entry = detour ? undisguise(detour) : NULL;                             \
		FTSENT *children = NEXT(fts##_children)(entry ? detour->inner : walk, options); \
		if (entry) {                                                                    \
			entry->fts_path[entry->fts_pathlen] = '\0';                             \
			disguise(detour, entry);                                                \
		}                                                                               \
		return children;                                                                \
	}                                                                                       \
	WRAP(int, fts##_close, (FTS * walk))                                                    \
	{                                                                                       \
		struct detour *detour = find_detour(walk);                                      \
		if (detour)                                                                     \
			end_detour(detour);                                                     \
		return NEXT(fts##_close)(walk);                                                 \
	}

WRAP_FTS(fts)
WRAP_FTS(fts64)

static FTSENT *read_real(FTS *walk)
{
	return NEXT(fts_read)(walk);
}

static int close_real(FTS *walk)
{
	return NEXT(fts_close)(walk);
}
