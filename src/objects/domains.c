#include "objects/domains.h"

#include <rdma/ib_user_ioctl_verbs.h>

#define QUEUE_ALIGNMENT 64

int td_create(struct context *context, struct td_object **td)
{
	int error = object_create(context, NULL, (struct claim){ .resource = RESOURCE_TD },
				  sizeof(**td), (void **)td);

	if (!error)
		object_publish(&(*td)->object);
	return error;
}

static uint64_t resource_type(const struct parent_allocator *allocator)
{
	return (uint64_t)RDMA_DRIVER_RXE << 32 | (allocator - allocator->domain->allocators);
}

static void give_back(const struct ring_allocator *ring_allocator, void *memory)
{
	const struct parent_allocator *allocator = (const struct parent_allocator *)ring_allocator;
	const struct parent_domain *domain = allocator->domain;

	/* No provider calls back as a device closes, so the allocator may be gone by then. */
	if (!domain->object.context->closing)
		domain->attr.free(domain->shell, domain->attr.pd_context, memory,
				  resource_type(allocator));
}

static int ask_program(const struct ring_allocator *ring_allocator, size_t size, void **memory)
{
	const struct parent_allocator *allocator = (const struct parent_allocator *)ring_allocator;
	const struct parent_domain *domain = allocator->domain;
	void *given = domain->attr.alloc(domain->shell, domain->attr.pd_context, size,
					 QUEUE_ALIGNMENT, resource_type(allocator));
	const char *device = domain->object.context->device->name;

	if (given == IBV_ALLOCATOR_USE_DEFAULT)
		return 0;
	if (!given)
		return refuse(ENOMEM,
			      "%s: the parent domain's allocator had no %zu bytes for a queue",
			      device, size);
	if ((uintptr_t)given % QUEUE_ALIGNMENT) {
		give_back(ring_allocator, given);
		return refuse(
			ENOMEM,
			"%s: the parent domain's allocator gave %p; align it to %d bytes, as asked",
			device, given, QUEUE_ALIGNMENT);
	}
	*memory = given;
	return 0;
}

int parent_domain_create(struct object *pd, struct td_object *td, struct ibv_pd *shell,
			 const struct ibv_parent_domain_init_attr *attr,
			 struct parent_domain **result)
{
	struct parent_domain *domain;
	int error;

	if (pd->pd)
		return refuse(EINVAL, "%s: a parent domain cannot extend another; give a plain PD",
			      pd->context->device->name);
	error = object_create(pd->context, pd, (struct claim){ .resource = RESOURCE_PD },
			      sizeof(*domain), (void **)&domain);
	if (error)
		return error;
	domain->td = td;
	domain->shell = shell;
	domain->attr = *attr;
	for (int kind = 0; kind < QUEUE_KINDS; kind++)
		domain->allocators[kind] =
			(struct parent_allocator){ { ask_program, give_back }, domain };
	object_use(td ? &td->object : NULL, 1);
	object_publish(&domain->object);
	*result = domain;
	return 0;
}

static const struct parent_domain *as_parent_domain(const struct object *pd)
{
	return pd && pd->kind == OBJECT_PD && pd->pd ? (const struct parent_domain *)pd : NULL;
}

struct td_object *pd_thread_domain(const struct object *pd)
{
	const struct parent_domain *domain = as_parent_domain(pd);

	return domain ? domain->td : NULL;
}

const struct ring_allocator *pd_allocator(const struct object *pd, enum queue_kind kind)
{
	const struct parent_domain *domain = as_parent_domain(pd);

	return domain && domain->attr.alloc ? &domain->allocators[kind].allocator : NULL;
}
