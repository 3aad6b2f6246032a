#include "preload/place.h"

#include <stdio.h>

#include "base/fd.h"
#include "preload/cluster.h"
#include "preload/trees.h"
#include "sysfs/layout.h"

#define MAX_LINKS 40 /* as in the kernel */

/* The working directory or a descriptor may be in our trees. */
static bool has_entered;
/*
 * The last way into a tree was through the state directory, as `rm -r` goes, and `..` must lead
 * back there. A descriptor does not tell by which path it was opened.
 */
static bool entered_physically;

/* One component of a path, cut short if it is longer than any name of ours. */
struct word {
	char text[64];
};

/* Returns the rest of the path, or NULL if it has no more words. */
static const char *next_word(const char *path, struct word *word)
{
	size_t length;

	path += strspn(path, "/");
	length = strcspn(path, "/");
	if (!length)
		return NULL;
	copy_string(word->text, min_u64(length + 1, sizeof(word->text)), path);
	return path + length;
}

static bool word_is(const struct word *word, const char *text)
{
	return !strcmp(word->text, text);
}

static bool is_tree_name(const struct word *word)
{
	for (unsigned int i = 0; i < TREES; i++)
		if (word_is(word, trees[i].name))
			return true;
	return false;
}

/* Whether a tree's name stands where it may be in that tree's parent. */
static bool names_a_tree(const char *path)
{
	struct word word, before = { "." };

	if (likely(!strstr(path, "infiniband") && !strstr(path, "rdma_cm") &&
		   !strstr(path, SYSFS_PCI_DOMAIN ":")))
		return false;
	for (; (path = next_word(path, &word)); before = word)
		if (is_tree_name(&word) &&
		    (word_is(&before, ".") || word_is(&before, "..") || word_is(&before, "dev") ||
		     word_is(&before, "class") || word_is(&before, "misc") ||
		     word_is(&before, "devices")))
			return true;
	return false;
}

/* Whether a relative path would need us, if it started in a tree. */
static bool may_start_in_a_tree(const char *path)
{
	struct word word = { "" };

	if (likely(!load_relaxed(&has_entered)) || *path == '/')
		return false;
	while ((path = next_word(path, &word)))
		if (word_is(&word, ".."))
			return true;
	return sysfs_has_name(word.text);
}

/* Resolving a path, as the kernel would if our trees were mounted. */
struct walk {
	struct place *place; /* its buffer holds the physical path so far; the root is "" */
	size_t length;
	bool was_diverted; /* so the kernel would end up elsewhere */
	unsigned int links;
	char *rest; /* of the path, at the end of `pending` */
	char pending[PATH_MAX];
};

static void cut(struct walk *walk, size_t length)
{
	walk->length = length;
	walk->place->buffer[length] = '\0';
}

static bool append(struct walk *walk, const char *text, size_t length)
{
	if (walk->length + length >= PATH_MAX)
		return false;
	memcpy(walk->place->buffer + walk->length, text, length);
	cut(walk, walk->length + length);
	return true;
}

static void cut_last_word(struct walk *walk)
{
	const char *slash = strrchr(walk->place->buffer, '/');

	cut(walk, slash ? slash - walk->place->buffer : 0);
}

static bool start_at(struct walk *walk, int directory)
{
	char *buffer = walk->place->buffer, link[48] = "/proc/thread-self/cwd";
	long length = 0;

	if (directory == AT_FDCWD)
		length = raw_syscall(SYS_getcwd, buffer, PATH_MAX) - 1;
	else
		snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", directory);
	/* getcwd() gives no path for a directory of another mount namespace. */
	if (length <= 0 || buffer[0] != '/')
		length = raw_syscall(SYS_readlinkat, AT_FDCWD, link, buffer, PATH_MAX - 1);
	if (length <= 0 || buffer[0] != '/')
		return false;
	cut(walk, length == 1 ? 0 : length);
	return true;
}

/* The tree at whose top the walk stands, or NULL. */
static const struct tree *tree_at_top(const struct walk *walk)
{
	const char *name = trees_public_path(walk->place->buffer);
	const struct tree *tree = name ? trees_find(name) : NULL;

	return tree && !strcmp(name, tree->path) ? tree : NULL;
}

/*
 * Such a directory is taken to exist and to be no link. That spares the usual paths some system
 * calls, and lets them work where /sys is not mounted.
 */
static bool is_above_a_tree(const char *physical)
{
	size_t length = strlen(physical);

	for (unsigned int i = 0; i < TREES; i++)
		if (!strncmp(trees[i].path, physical, length) && trees[i].path[length] == '/')
			return true;
	return false;
}

static bool go_up(struct walk *walk)
{
	const struct tree *tree = tree_at_top(walk);

	if (!is_above_a_tree(walk->place->buffer)) {
		if (!append(walk, "/", 1) ||
		    raw_syscall(SYS_faccessat, AT_FDCWD, walk->place->buffer, F_OK))
			return false;
		cut(walk, walk->length - 1);
	}
	if (!tree || !walk->place->is_public) {
		cut_last_word(walk);
		return true;
	}
	cut(walk, 0);
	walk->was_diverted = true;
	return append(walk, tree->parent, strlen(tree->parent));
}

static void enter_tree(struct walk *walk, const struct tree *tree)
{
	const char *root = trees_state_directory();

	cut(walk, 0);
	append(walk, root, strlen(root));
	append(walk, tree->path, strlen(tree->path));
	walk->was_diverted = walk->place->is_public = true;
	store_relaxed(&entered_physically, false);
}

static bool may_be_link(const char *physical)
{
	const char *name = trees_public_path(physical);

	return name ? sysfs_may_be_link(name) : !is_above_a_tree(physical);
}

/* If the walk stands on a link, puts its target in front of the rest. */
static bool follow_link(struct walk *walk)
{
	size_t room = walk->rest - walk->pending;
	long length =
		raw_syscall(SYS_readlinkat, AT_FDCWD, walk->place->buffer, walk->pending, room);

	if (length <= 0 || (size_t)length == room || ++walk->links > MAX_LINKS)
		return length == -EINVAL;
	walk->rest = memmove(walk->rest - length, walk->pending, length);
	if (*walk->rest == '/')
		cut(walk, 0);
	else
		cut_last_word(walk);
	return true;
}

static bool go_down(struct walk *walk, size_t length)
{
	struct place *place = walk->place;
	const struct tree *tree;

	if (!append(walk, "/", 1) || !append(walk, walk->rest, length))
		return false;
	walk->rest += length;
	tree = trees_find(place->buffer);
	if (tree) {
		enter_tree(walk, tree);
	} else if (tree_at_top(walk) && !walk->links) { /* a link in /proc is physical regardless */
		place->is_public = false;
		store_relaxed(&entered_physically, true);
	}
	return (!*walk->rest && !place->follow) || !may_be_link(place->buffer) || follow_link(walk);
}

/* Stops at the end, or at an error, which the kernel will repeat. */
static void walk_path(struct walk *walk)
{
	bool going = true;

	while (going && *walk->rest) {
		size_t length;

		walk->rest += strspn(walk->rest, "/");
		length = strcspn(walk->rest, "/");
		if (length > 2 || strspn(walk->rest, ".") < length) {
			going = go_down(walk, length);
		} else if (length == 2) {
			going = go_up(walk);
			walk->rest += going ? length : 0;
		} else {
			walk->rest += length;
			if (!*walk->rest) /* a final slash or dot asks for a directory */
				append(walk, "/", 1);
		}
	}
}

static NOINLINE bool resolve(struct place *place)
{
	size_t size = strlen(place->real) + 1;
	struct walk walk;

	place->is_resolved = true;
	if (size > PATH_MAX || !*trees_state_directory())
		return false;
	walk.place = place;
	walk.was_diverted = false;
	walk.links = 0;
	walk.rest = memcpy(walk.pending + PATH_MAX - size, place->real, size);
	place->is_public = !load_relaxed(&entered_physically);
	cut(&walk, 0);
	if (*walk.rest != '/' && !start_at(&walk, place->directory))
		return false;
	walk_path(&walk);
	if (!append(&walk, walk.rest, strlen(walk.rest)) ||
	    (!walk.length && !append(&walk, "/", 1)))
		return false;
	place->name = trees_public_path(place->buffer);
	if (place->name)
		store_relaxed(&has_entered, true);
	if (walk.was_diverted)
		place->real = place->buffer;
	return walk.was_diverted;
}

static COLD void find_boot_id(struct place *place)
{
	if (!cluster_own_host() || !*trees_state_directory())
		return;
	snprintf(place->buffer, sizeof(place->buffer), "%s/" SYSFS_BOOT_ID,
		 trees_state_directory());
	place->real = place->buffer;
	place->is_resolved = true;
}

void place_find(struct place *place, int directory, const char *path, bool follow)
{
	place->real = path;
	place->name = NULL;
	place->is_resolved = !path;
	place->follow = follow;
	place->directory = directory;
	if (path && unlikely(names_a_tree(path) || may_start_in_a_tree(path)))
		resolve(place);
	else if (path && unlikely(!strcmp(path, KERNEL_BOOT_ID)))
		find_boot_id(place);
}

static bool ends_in_a_link(struct place *place, size_t length)
{
	char first;

	copy_string(place->buffer, min_u64(length + 1, PATH_MAX), place->real);
	return raw_syscall(SYS_readlinkat, place->directory, place->buffer, &first, 1) > 0;
}

/*
 * Most lookups that fail are searches for a file with an extension, and those must stay free. So a
 * link to our trees is not followed if it comes last and has a dot in its name.
 */
bool place_find_through_links(struct place *place)
{
	const char *path = place->real, *end = path;
	struct word word, last = { "." };

	if (place->is_resolved)
		return false;
	while ((path = next_word(path, &word))) {
		if (sysfs_is_device_name(word.text))
			return resolve(place);
		if (!word_is(&word, ".")) {
			last = word;
			end = path;
		}
	}
	if (word_is(&last, "..") || sysfs_has_name(last.text))
		return resolve(place);
	return !strchr(last.text, '.') && (place->follow || *end) &&
	       ends_in_a_link(place, end - place->real) && resolve(place);
}

void place_make_public(char *path)
{
	const char *name = load_relaxed(&entered_physically) ? NULL : trees_public_path(path);

	if (name)
		memmove(path, name, strlen(name) + 1);
}

/* A shell may have started us in a tree. */
__attribute__((constructor)) static void note_working_directory(void)
{
	char path[PATH_MAX];

	if (raw_syscall(SYS_getcwd, path, sizeof(path)) > 0 && trees_public_path(path))
		store_relaxed(&has_entered, true);
}
