#include "verbs/qp_options.h"

#include "objects/xrc.h"
#include "verbs/amendment.h"

/* Our one ECE option: the QP retransmits only on a NAK or an ACK timeout, and never probes. */
#define ECE_NO_PROBES 1

static int modify_with_limit(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			     const struct ibv_qp_rate_limit_attr *limit)
{
	const struct installation *provider = installation_find(qp->context);

	return provider ? AMENDED(provider->modify_qp(qp, attr, mask & ~IBV_QP_RATE_LIMIT),
				  .rate_limit = limit)
			: errno;
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_qp_rate_limit_attr limit = { 0 };

	if (!(mask & IBV_QP_RATE_LIMIT))
		return modify_with_limit(qp, attr, mask, NULL);
	limit.rate_limit = attr->rate_limit;
	return modify_with_limit(qp, attr, mask, &limit);
}

static int modify_qp_rate_limit(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *limit)
{
	if (limit->comp_mask ||
	    (!limit->rate_limit && (limit->max_burst_sz || limit->typical_pkt_sz)))
		return -refuse(
			EINVAL,
			"QP 0x%x: a rate limit needs comp_mask 0, and a rate_limit for any burst or packet size",
			qp->qp_num);
	return modify_with_limit(qp, &(struct ibv_qp_attr){ 0 }, 0, limit);
}

static struct qp_object *find_qp(struct verb_call *verb, const struct ibv_qp *shell)
{
	return verb->error ? NULL : qp_find(verb->context, shell->handle, &verb->error);
}

static int query_qp(struct ibv_qp *shell, struct ibv_qp_attr *attr, int mask,
		    struct ibv_qp_init_attr *init_attr)
{
	const struct installation *provider = installation_find(shell->context);
	int error = provider ? provider->query_qp(shell, attr, mask & ~IBV_QP_RATE_LIMIT, init_attr)
			     : errno;
	struct qp_object *qp;
	struct verb_call verb;

	if (error || !(mask & IBV_QP_RATE_LIMIT))
		return error;
	verb = verb_begin(shell->context, FEATURE_RATE_LIMIT);
	qp = find_qp(&verb, shell);
	if (qp)
		attr->rate_limit = qp_transport(qp)->attr.rate_limit;
	return verb_end(&verb);
}

/* librdmacm asks this of every QP, so an adapter without ECE refuses quietly. */
static struct verb_call begin_ece(const struct ibv_qp *shell)
{
	const struct installation *installation = installation_peek(shell->context);

	if (installation && !context_has(installation->context, FEATURE_ECE))
		return (struct verb_call){ .error = -EOPNOTSUPP };
	return verb_begin(shell->context, FEATURE_ECE);
}

static int query_ece(struct ibv_qp *shell, struct ibv_ece *ece)
{
	struct verb_call verb = begin_ece(shell);
	struct qp_object *qp = find_qp(&verb, shell);

	if (qp)
		*ece = (struct ibv_ece){ .vendor_id = VENDOR_ID,
					 .options = qp_transport(qp)->never_probes ? ECE_NO_PROBES
										   : 0 };
	return verb_end(&verb);
}

static int set_ece(struct ibv_qp *shell, struct ibv_ece *ece)
{
	struct verb_call verb = begin_ece(shell);
	struct qp_object *qp = find_qp(&verb, shell);

	if (qp && (ece->comp_mask || ece->vendor_id != VENDOR_ID)) {
		verb.error =
			refuse(EINVAL,
			       "QP 0x%x: ECE needs comp_mask 0 and ibv_query_ece's vendor_id, 0x%x",
			       shell->qp_num, VENDOR_ID);
	} else if (qp) {
		ece->options &= ECE_NO_PROBES;
		lane_qp_forbid_probes(&qp->qp, ece->options);
		context_count(verb.context, COUNTER_SET_ECE_CNT, ece->options != 0);
	}
	return verb_end(&verb);
}

void install_qp_option_verbs(const struct extension_site *site)
{
	const struct ibv_context_ops *ops = &site->context->context.ops;

	site_fill_slot(site, site->slots->query_ece, query_ece);
	site_fill_slot(site, site->slots->set_ece, set_ece);
	if (site->slots->modify_qp < 0 || site->slots->query_qp < 0)
		return;
	site->installation->modify_qp = (void *)ops->_compat_modify_qp;
	site->installation->query_qp = (void *)ops->_compat_query_qp;
	site_fill_slot(site, site->slots->modify_qp, modify_qp);
	site_fill_slot(site, site->slots->query_qp, query_qp);
	site->context->modify_qp_rate_limit = modify_qp_rate_limit;
}
