#include "verbs/install.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#include "base/compat.h"
#include "base/guard.h"
#include "verbs/amendment.h"
#include "verbs/capabilities.h"
#include "verbs/device_memory.h"
#include "verbs/domains.h"
#include "verbs/lookup.h"
#include "verbs/poll.h"
#include "verbs/probe.h"
#include "verbs/qp_options.h"
#include "verbs/receive.h"
#include "verbs/regions.h"
#include "verbs/send.h"
#include "verbs/send_ex.h"
#include "verbs/stand_ins.h"
#include "verbs/timing.h"
#include "verbs/xrc.h"

typedef struct ibv_cq_ex *create_cq_ex_fn(struct ibv_context *shell,
					  struct ibv_cq_init_attr_ex *attr);

/* Sets errno if it does. */
static bool lacks(const struct installation *installation, enum trait feature)
{
	if (!object_require(installation->context, feature))
		return false;
	errno = EOPNOTSUPP;
	return true;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *shell, struct ibv_cq_init_attr_ex *attr)
{
	const struct installation *provider = installation_find(shell);
	bool has_timestamps = attr->wc_flags & TIMESTAMP_FLAGS;
	struct ibv_cq_init_attr_ex plain = { 0 };
	struct ibv_cq_ex *cq;

	if (!provider || lacks(provider, FEATURE_EXTENDED_CQ) ||
	    (has_timestamps && lacks(provider, FEATURE_TIMESTAMPS)))
		return NULL;
	/* An older program's struct ends before the parent domain. */
	memcpy(&plain, attr,
	       attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD
		       ? sizeof(plain)
		       : offsetof(struct ibv_cq_init_attr_ex, parent_domain));
	plain.wc_flags &= ~(uint64_t)TIMESTAMP_FLAGS;
	plain.comp_mask &= ~IBV_CQ_INIT_ATTR_MASK_PD;
	cq = AMENDED(provider->create_cq_ex(shell, &plain), .has_timestamps = has_timestamps,
		     .parent_domain = plain.parent_domain);
	if (cq && has_timestamps)
		verbs_add_timestamps(cq);
	if (cq)
		verbs_extend_cq(cq);
	return cq;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *shell, struct ibv_qp_init_attr_ex *attr)
{
	const struct installation *provider = installation_find(shell);
	bool extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS &&
			attr->qp_type != IBV_QPT_XRC_RECV;
	bool xrc = attr->qp_type == IBV_QPT_XRC_SEND || attr->qp_type == IBV_QPT_XRC_RECV;
	struct ibv_qp *qp;

	if (!provider || (extended && lacks(provider, FEATURE_EXTENDED_QP)) ||
	    (extended && attr->send_ops_flags & IBV_QP_EX_WITH_FLUSH &&
	     lacks(provider, FEATURE_FLUSH)))
		return NULL;
	qp = xrc && provider->create_qp ? verbs_create_xrc_qp(provider, attr)
					: provider->create_qp_ex(shell, attr);
	if (qp && extended)
		verbs_extend_qp((struct ibv_qp_ex *)qp, attr->send_ops_flags);
	return qp;
}

/* These pointers are public, and in the same place in every version. */
static void install_public(struct context *context, struct ibv_context *shell,
			   create_cq_ex_fn *provider_create_cq_ex)
{
	struct verbs_context *extended = container_of(shell, struct verbs_context, context);
	struct installation *installation = malloc(sizeof(*installation));

	if (!installation)
		return;
	*installation = (struct installation){ .context = context,
					       .shell = shell,
					       .create_cq_ex = provider_create_cq_ex,
					       .create_qp_ex = extended->create_qp_ex };
	store_release(&context->verbs, installation);
	if (extended->create_qp_ex)
		extended->create_qp_ex = create_qp_ex;
	shell->ops.post_send = verbs_post_send;
	shell->ops.post_recv = verbs_post_recv;
	shell->ops.post_srq_recv = verbs_post_srq_recv;
	shell->ops.bind_mw = verbs_bind_mw;
	shell->ops.poll_cq =
		verbs_polling_has_habits(context) ? verbs_poll_cq_with_habits : verbs_poll_cq;
	shell->ops.req_notify_cq = verbs_req_notify_cq;
	verbs_announce(&context->object, shell);
}

static void warn_of_unknown_table(void)
{
	static bool warned;

	if (!exchange(&warned, true))
		log_line(
			LOG_WARN,
			"cannot learn this libibverbs' table of verbs, so only the plain verbs are ours; they work, but a newer uroce may know this rdma-core");
}

/* Nothing tells which providers look up a MAC address, so address handles are always ours. */
static void choose_stand_ins(struct installation *installation, const struct slots *slots,
			     void *const table[], void *ours[])
{
	if (slots->create_ah >= 0 && slots->destroy_ah >= 0) {
		ours[slots->create_ah] = verbs_create_ah;
		ours[slots->destroy_ah] = verbs_destroy_ah;
	}
	if (slots->alloc_mw >= 0 && slots->dealloc_mw >= 0 && !table[slots->alloc_mw]) {
		ours[slots->alloc_mw] = verbs_alloc_mw;
		ours[slots->dealloc_mw] = verbs_dealloc_mw;
	}
	if (slots->create_qp_ex >= 0 && !table[slots->create_qp_ex])
		installation->create_qp_ex = verbs_refuse_qp_ex;
}

static void install_extensions(const struct extension_site *site)
{
	install_region_verbs(site);
	install_device_memory_verbs(site);
	install_domain_verbs(site);
	install_timing_verbs(site);
	install_qp_option_verbs(site);
	install_xrc_verbs(site);
	install_capabilities(site);
}

void verbs_install(struct context *context, struct ibv_context *shell, void *start,
		   set_ops_fn *set_ops, void *const table[])
{
	void *ours[MAX_SLOTS] = { 0 };
	size_t offset = (char *)shell - (char *)start;
	struct slots slots;

	if (context->verbs)
		return;
	if (slots_learn(set_ops, offset, &slots)) {
		warn_of_unknown_table();
		install_public(context, shell, NULL);
		return;
	}
	install_public(context, shell,
		       table[slots.create_cq_ex] ? table[slots.create_cq_ex]
						 : (void *)verbs_refuse_cq_ex);
	if (!context->verbs)
		return;
	probe_slots(set_ops, offset, &slots);
	probe_allow_optional_access(set_ops, offset, &slots, shell->device);
	ours[slots.create_cq_ex] = create_cq_ex;
	choose_stand_ins(context->verbs, &slots, table, ours);
	install_extensions(&(struct extension_site){
		context->verbs, container_of(shell, struct verbs_context, context), &slots, ours });
	set_ops(start, ours); /* it leaves the slots that are NULL as they were */
}

/* A program that writes commands itself may give anything as a shell. CQs and SRQs begin alike. */
static struct ibv_context *context_of_shell(const struct object *object, int fd)
{
	struct ibv_context *shell, copy;

	if (guard_copy(&shell, u64_to_pointer(object->async.element), sizeof(void *)) ||
	    guard_copy(&copy, shell, sizeof(copy)))
		return NULL;
	return copy.cmd_fd == fd && copy.abi_compat == __VERBS_ABI_IS_EXTENDED ? shell : NULL;
}

static bool libibverbs_is_shared(void)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);

	if (library)
		dlclose(library);
	return library;
}

/* The provider sets an extended CQ's functions after its command, but it is empty without a QP. */
static void extend_cq_late(struct cq_object *cq, int fd)
{
	struct ibv_cq_ex *shell = u64_to_pointer(cq->object.async.element);

	if (cq->has_extended_verbs || !context_of_shell(&cq->object, fd))
		return;
	cq->has_extended_verbs = true;
	/* Providers from before the extended CQ have shorter shells. */
	if (malloc_usable_size(shell) >= offsetof(struct ibv_cq_ex, read_completion_ts) &&
	    shell->start_poll)
		verbs_extend_cq(shell);
}

void verbs_install_late(struct object *object, int fd)
{
	struct context *context = object->context;
	struct ibv_context *shell;

	if (!context->verbs && object->kind != OBJECT_QP &&
	    (shell = context_of_shell(object, fd))) {
		if (libibverbs_is_shared())
			warn_of_unknown_table();
		install_public(context, shell, NULL);
	}
	if (object->kind == OBJECT_QP && context->verbs && !context->verbs->create_cq_ex) {
		extend_cq_late(((struct qp_object *)object)->send_cq, fd);
		extend_cq_late(((struct qp_object *)object)->receive_cq, fd);
	}
}
