/* What we keep of a context whose verbs are ours, and how a verb that writes no command gets in. */
#pragma once

#include "objects/context.h"

/*
 * Each context is patched once, and the provider's functions are kept from that moment. So another
 * tool that wraps the same pointers later stays in front of us, and neither ends up calling itself.
 */
struct installation {
	struct context *context;
	struct ibv_context *shell;
	/* NULL if its slot is unknown. */
	struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *shell,
					  struct ibv_cq_init_attr_ex *attr);
	struct ibv_qp *(*create_qp_ex)(struct ibv_context *shell, struct ibv_qp_init_attr_ex *attr);

	/* The rest is for extensions.h. */
	struct ibv_qp *(*create_qp)(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
	struct ibv_srq *(*create_srq)(struct ibv_pd *pd, struct ibv_srq_init_attr *attr);
	struct ibv_srq *(*create_srq_ex)(struct ibv_context *shell,
					 struct ibv_srq_init_attr_ex *attr);
	int (*modify_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
	int (*query_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init_attr);
	int (*query_device_ex)(struct ibv_context *shell,
			       const struct ibv_query_device_ex_input *input,
			       struct ibv_device_attr_ex *attr, size_t size);
};

/* Both return NULL for a context that a forked child has inherited; the second also explains. */
const struct installation *installation_peek(const struct ibv_context *shell);
const struct installation *installation_find(const struct ibv_context *shell);

/* For what a forked child may do with an inherited context: it gets one of its own, or NULL. */
struct ibv_context *verbs_open_again(const struct ibv_context *inherited);
void verbs_close_again(struct ibv_context *context);

/*
 * A verb's way through: each step does nothing, and finds nothing, once one has set `error`.
 * verb_begin() takes the process's lock, and both kinds of end release it.
 */
struct verb_call {
	struct context *context; /* NULL unless the lock is held */
	enum trait feature;	 /* TRAITS for a destruction */
	int cancel_state;
	int error;
};

struct verb_call verb_begin(const struct ibv_context *shell, enum trait feature);
/* The same for a verb that also works on a device that has failed. */
struct verb_call verb_begin_destroying(const struct ibv_context *shell);
void *verb_find(struct verb_call *verb, uint32_t handle, enum object_kind kind);
/* Returns a positive errno value, and sets errno to it. */
int verb_end(struct verb_call *verb);
/* Returns the shell, or frees it and returns NULL if the verb has failed. */
void *verb_end_creation(struct verb_call *verb, void *shell);
/* Destroys the object and frees its shell. */
int verb_destroy(const struct ibv_context *context, uint32_t handle, enum object_kind kind,
		 void *shell);

/* For a verb that fails before it begins. Takes a negative errno value. */
static inline void *verb_fail(int error)
{
	errno = -error;
	return NULL;
}
