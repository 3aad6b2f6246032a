/* A treap: a search tree by start, and a heap by a hash of each node's address. */
#include "base/intervals.h"

#include "base/random.h"

enum {
	LEFT,
	RIGHT
};

static bool precedes(const struct interval *a, const struct interval *b)
{
	return a->span.start != b->span.start ? a->span.start < b->span.start
					      : (uintptr_t)a < (uintptr_t)b;
}

static bool outranks(const struct interval *a, const struct interval *b)
{
	return mix_bits((uintptr_t)a) > mix_bits((uintptr_t)b);
}

static struct interval *set_child(struct interval *node, int side, struct interval *child)
{
	node->children[side] = child;
	node->furthest_end = node->span.end;
	for (side = LEFT; side <= RIGHT; side++)
		if (node->children[side])
			node->furthest_end =
				max_u64(node->furthest_end, node->children[side]->furthest_end);
	return node;
}

/* Each of these returns the subtree's new root. */

static struct interval *insert(struct interval *root, struct interval *node)
{
	struct interval *child;
	int side;

	if (!root)
		return node;
	side = precedes(root, node);
	child = insert(root->children[side], node);
	if (!outranks(child, root))
		return set_child(root, side, child);
	return set_child(child, !side, set_child(root, side, child->children[!side]));
}

static struct interval *join(struct interval *left, struct interval *right)
{
	if (!left || !right)
		return left ? left : right;
	if (outranks(left, right))
		return set_child(left, RIGHT, join(left->children[RIGHT], right));
	return set_child(right, LEFT, join(left, right->children[LEFT]));
}

static struct interval *erase(struct interval *root, struct interval *node)
{
	int side = precedes(root, node);

	if (root == node)
		return join(node->children[LEFT], node->children[RIGHT]);
	return set_child(root, side, erase(root->children[side], node));
}

void intervals_add(struct intervals *set, struct interval *interval)
{
	*interval = (struct interval){ .span = interval->span, .furthest_end = interval->span.end };
	set->root = insert(set->root, interval);
}

void intervals_remove(struct intervals *set, struct interval *interval)
{
	set->root = erase(set->root, interval);
}

static struct interval *find(struct interval *node, struct span span, const struct interval *after)
{
	for (; node && node->furthest_end > span.start; node = node->children[RIGHT]) {
		struct interval *found;

		if (after && !precedes(after, node))
			continue;
		found = find(node->children[LEFT], span, after);
		if (found || node->span.start >= span.end)
			return found;
		if (spans_overlap(node->span, span))
			return node;
	}
	return NULL;
}

struct interval *intervals_next(const struct intervals *set, struct span span,
				const struct interval *after)
{
	return span_is_empty(span) ? NULL : find(set->root, span, after);
}

struct span intervals_first_covered(const struct intervals *set, struct span span)
{
	const struct interval *next = intervals_next(set, span, NULL);
	struct span covered = { span.end, span.end };

	if (next)
		covered = span_intersect(next->span, span);
	while ((next = intervals_next(set, (struct span){ covered.end, span.end }, NULL)) &&
	       next->span.start <= covered.end)
		covered.end = min_u64(next->span.end, span.end);
	return covered;
}
