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

/* An older libibverbs has a shorter struct, which lacks fields at its front. */
static void wrap_field(struct verbs_context *extended, size_t offset, void *wrapper)
{
	void **field = (void **)((char *)extended + offset);
	void **kept = (void **)((char *)&inner + offset), *known = NULL;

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
#define CONTEXT_VERB(name, field, ...) \
	wrap_field(extended, offsetof(struct verbs_context, field), wrap_##name);
#include "calls/context_verbs.def"
#undef CONTEXT_VERB
}
