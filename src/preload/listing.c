/* Reading a directory. The real parent of a tree, such as /sys/class, lists it at its end. */
#include <dirent.h>

#include "base/fd.h"
#include "preload/place.h"
#include "preload/trees.h"
#include "preload/wrap.h"

#define MAX_LISTINGS 64

/* A stream that reads a parent of our trees. */
struct listing {
	DIR *stream;	       /* NULL if the slot is free */
	unsigned int unlisted; /* a bit for each tree */
	struct dirent entry;
};

static struct listing listings[MAX_LISTINGS];
static unsigned int slots_used;

static struct listing *find_listing(const DIR *stream)
{
	for (unsigned int i = 0; i < load_relaxed(&slots_used); i++)
		if (load_relaxed(&listings[i].stream) == stream)
			return &listings[i];
	return NULL;
}

static struct listing *add_listing(DIR *stream)
{
	for (unsigned int i = 0; i < MAX_LISTINGS; i++) {
		if (__sync_bool_compare_and_swap(&listings[i].stream, NULL, stream)) {
			store_if_higher(&slots_used, i + 1);
			return &listings[i];
		}
	}
	return NULL;
}

/* The entry "." tells which directory this is, however it was opened, and that it starts anew. */
static void start_listing(DIR *stream)
{
	struct stat status = { 0 };
	struct listing *listing;
	unsigned int unlisted;

	raw_syscall(SYS_fstat, dirfd(stream), &status);
	unlisted = trees_in_directory(status.st_dev, status.st_ino);
	if (unlisted && ((listing = find_listing(stream)) || (listing = add_listing(stream))))
		listing->unlisted = unlisted;
}

static NOINLINE struct dirent *list_next_tree(struct listing *listing)
{
	char physical[PATH_MAX];

	while (listing->unlisted) {
		const struct tree *tree = &trees[__builtin_ctz(listing->unlisted)];

		listing->unlisted &= listing->unlisted - 1;
		listing->entry.d_ino = trees_locate(tree, physical);
		listing->entry.d_type = tree->is_link ? DT_LNK : DT_DIR;
		listing->entry.d_reclen = sizeof(listing->entry);
		copy_string(listing->entry.d_name, sizeof(listing->entry.d_name), tree->name);
		if (listing->entry.d_ino)
			return &listing->entry;
	}
	return NULL;
}

/* The kernel's own entry of a tree's name stands for ours. */
static void note_real_entry(struct listing *listing, struct dirent *entry)
{
	for (unsigned int i = 0; i < TREES; i++) {
		if (listing->unlisted >> i & 1 && !strcmp(entry->d_name, trees[i].name)) {
			listing->unlisted &= ~(1U << i);
			entry->d_type = trees[i].is_link ? DT_LNK : DT_DIR;
		}
	}
}

static struct dirent *amend(DIR *stream, struct dirent *entry)
{
	struct listing *listing = find_listing(stream);

	if (!entry)
		return listing ? list_next_tree(listing) : NULL;
	if (entry->d_name[0] == '.' && !entry->d_name[1] && trees_may_be_in(entry->d_ino))
		start_listing(stream);
	else if (listing)
		note_real_entry(listing, entry);
	else if (entry->d_type == DT_REG && trees_is_node_name(entry->d_name))
		entry->d_type = DT_UNKNOWN; /* so the caller asks stat() */
	return entry;
}

WRAP(DIR *, opendir, (const char *path))
{
	struct place place;

	place_find(&place, AT_FDCWD, path, true);
	return AT_PLACE(place, NEXT(opendir)(place.real), NULL);
}

#define WRAP_READDIR(bits)                                                            \
	WRAP(struct dirent *, readdir##bits, (DIR * stream))                          \
	{                                                                             \
		return amend(stream, NEXT(readdir##bits)(stream));                    \
	}                                                                             \
	WRAP(int, readdir##bits##_r,                                                  \
	     (DIR * stream, struct dirent * entry, struct dirent * *result))          \
	{                                                                             \
		int error = NEXT(readdir##bits##_r)(stream, entry, result);           \
		if (!error && (*result = amend(stream, *result)) && *result != entry) \
			*result = memcpy(entry, *result,                              \
					 offsetof(struct dirent, d_name) +            \
						 strlen((*result)->d_name) + 1);      \
		return error;                                                         \
	}

WRAP_READDIR()
WRAP_READDIR(64)

WRAP(int, closedir, (DIR * stream))
{
	struct listing *listing = find_listing(stream);

	if (listing)
		store_release(&listing->stream, NULL);
	return NEXT(closedir)(stream);
}
