/* Intrusive circular lists. A zeroed node is on no list; a head needs list_init(). */
#pragma once

#include "base/util.h"

struct list {
	struct list *next, *prev;
};

#define LIST_INIT(head)          \
	{                        \
		&(head), &(head) \
	}

static inline void list_init(struct list *head)
{
	head->next = head->prev = head;
}

static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_linked(const struct list *node)
{
	return node->next;
}

/* Does nothing to a node that is on a list already. */
static inline void list_append(struct list *head, struct list *node)
{
	if (list_linked(node))
		return;
	node->prev = head->prev;
	node->next = head;
	head->prev->next = node;
	head->prev = node;
}

static inline void list_remove(struct list *node)
{
	if (!list_linked(node))
		return;
	node->prev->next = node->next;
	node->next->prev = node->prev;
	node->next = node->prev = NULL;
}

static inline void list_move_to_end(struct list *head, struct list *node)
{
	list_remove(node);
	list_append(head, node);
}

static inline void *list_item(const struct list *head, struct list *node, size_t offset)
{
	return node == head ? NULL : (char *)node - offset;
}

#define list_first(head, type, member) \
	((type *)list_item(head, (head)->next, offsetof(type, member)))
#define list_next(head, item, type, member) \
	((item) ? (type *)list_item(head, (item)->member.next, offsetof(type, member)) : NULL)

/* Declares `item`. The body may remove that item, but no other. */
#define list_for_each(item, head, type, member)                       \
	for (type *item = list_first(head, type, member),             \
		  *item##_next = list_next(head, item, type, member); \
	     item; item = item##_next, item##_next = list_next(head, item, type, member))
