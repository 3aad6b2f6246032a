#include "calls/context_verbs.h"

#include "calls/wrapper.h"

/* What we stand in front of. One provider serves every context. */
static struct verbs_context inner;

#define CONTEXT_VERB(name, field, fails, type, parameters, arguments)                            \
	static type wrap_##name parameters                                                       \
	{                                                                                        \
		WRAPPER_BODY(CALL_##name, fails##_, inner.field, arguments, SHOW_ALL arguments); \
	}
#include "calls/context_verbs.def"
#undef CONTEXT_VERB

/* Device memory carries its own verbs, so each allocation is wrapped as it is made. */
static struct verbs_context inner_allocator;
static struct ibv_dm inner_dm;

static int wrap_ibv_memcpy_to_dm(struct ibv_dm *dm, uint64_t dm_offset, const void *host_addr,
				 size_t length)
{
	WRAPPER_BODY(CALL_ibv_memcpy_to_dm, ERRNO_, load_relaxed(&inner_dm.memcpy_to_dm),
		     (dm, dm_offset, host_addr, length),
		     SHOW_ALL(dm, dm_offset, host_addr, length));
}

static int wrap_ibv_memcpy_from_dm(void *host_addr, struct ibv_dm *dm, uint64_t dm_offset,
				   size_t length)
{
	WRAPPER_BODY(CALL_ibv_memcpy_from_dm, ERRNO_, load_relaxed(&inner_dm.memcpy_from_dm),
		     (host_addr, dm, dm_offset, length),
		     SHOW_ALL(host_addr, dm, dm_offset, length));
}

static struct ibv_dm *alloc_wrapped_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	struct ibv_dm *dm = inner_allocator.alloc_dm(context, attr);

	if (!dm)
		return NULL;
	store_relaxed(&inner_dm.memcpy_to_dm, dm->memcpy_to_dm);
	store_relaxed(&inner_dm.memcpy_from_dm, dm->memcpy_from_dm);
	dm->memcpy_to_dm = wrap_ibv_memcpy_to_dm;
	dm->memcpy_from_dm = wrap_ibv_memcpy_from_dm;
	return dm;
}

/* An older libibverbs has a shorter struct, which lacks fields at its front. */
static void wrap_field(struct verbs_context *extended, struct verbs_context *keeper, size_t offset,
		       void *wrapper)
{
	void **field = (void **)((char *)extended + offset);
	void **kept = (void **)((char *)keeper + offset), *known = NULL;

	if (extended->sz < sizeof(*extended) - offset || !*field || *field == wrapper)
		return;
	if (__atomic_compare_exchange_n(kept, &known, *field, false, __ATOMIC_SEQ_CST,
					__ATOMIC_SEQ_CST) ||
	    known == *field)
		*field = wrapper;
}

void context_verbs_wrap(struct ibv_context *context)
{
	struct verbs_context *extended = verbs_get_ctx(context);

	if (!extended)
		return;
	wrap_field(extended, &inner_allocator, offsetof(struct verbs_context, alloc_dm),
		   alloc_wrapped_dm);
#define CONTEXT_VERB(name, field, ...) \
	wrap_field(extended, &inner, offsetof(struct verbs_context, field), wrap_##name);
#include "calls/context_verbs.def"
#undef CONTEXT_VERB
}
