#include "verbs/domains.h"

#include <stdlib.h>

#include "objects/domains.h"

#define KNOWN_ATTRIBUTES \
	(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)

struct td_shell {
	struct ibv_td td;
	uint32_t handle;
};

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct verb_call verb = verb_begin(context, FEATURE_PARENT_DOMAINS);
	struct td_shell *shell = malloc(sizeof(*shell));
	struct td_object *td = NULL;

	if (!verb.error && attr->comp_mask)
		verb.error = refuse(EINVAL, "%s: a thread domain needs comp_mask 0",
				    verb.context->device->name);
	if (!verb.error)
		verb.error = shell ? td_create(verb.context, &td) : -ENOMEM;
	if (td)
		*shell = (struct td_shell){ { context }, td->object.handle };
	return verb_end_creation(&verb, shell);
}

static int dealloc_td(struct ibv_td *td)
{
	return verb_destroy(td->context, ((struct td_shell *)td)->handle, OBJECT_TD, td);
}

/* A program's struct may end where its comp_mask says that it does. */
static int read_attributes(const struct ibv_parent_domain_init_attr *given,
			   struct ibv_parent_domain_init_attr *attr)
{
	*attr = (struct ibv_parent_domain_init_attr){ .pd = given->pd, .td = given->td };
	if (!given->pd || given->comp_mask & ~KNOWN_ATTRIBUTES)
		return refuse(EINVAL, "a parent domain needs a PD, and a comp_mask within 0x%x",
			      KNOWN_ATTRIBUTES);
	if (given->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		attr->pd_context = given->pd_context;
	if (!(given->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS))
		return 0;
	attr->alloc = given->alloc;
	attr->free = given->free;
	if (!attr->alloc != !attr->free)
		return refuse(EINVAL, "a parent domain's allocator needs both alloc and free");
	return 0;
}

/* The provider's ibv_dealloc_pd() serves it, and frees its shell. */
static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *given)
{
	struct verb_call verb = verb_begin(context, FEATURE_PARENT_DOMAINS);
	struct ibv_pd *shell = malloc(sizeof(*shell));
	struct ibv_parent_domain_init_attr attr;
	struct parent_domain *domain = NULL;
	struct td_object *td = NULL;
	struct object *pd;

	if (verb.error || (verb.error = read_attributes(given, &attr)))
		return verb_end_creation(&verb, shell);
	pd = verb_find(&verb, attr.pd->handle, OBJECT_PD);
	if (attr.td)
		td = verb_find(&verb, ((struct td_shell *)attr.td)->handle, OBJECT_TD);
	if (!verb.error)
		verb.error = shell ? parent_domain_create(pd, td, shell, &attr, &domain) : -ENOMEM;
	if (domain)
		*shell = (struct ibv_pd){ context, domain->object.handle };
	return verb_end_creation(&verb, shell);
}

void install_domain_verbs(const struct extension_site *site)
{
	site->context->alloc_td = alloc_td;
	site->context->dealloc_td = dealloc_td;
	site->context->alloc_parent_domain = alloc_parent_domain;
}
