#include "verbs/xrc.h"

#include <stdlib.h>

#include "objects/xrc.h"
#include "verbs/amendment.h"

#define XRCD_ATTRIBUTES (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)
#define SRQ_ATTRIBUTES                                                            \
	(IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | \
	 IBV_SRQ_INIT_ATTR_CQ)
#define OPEN_ATTRIBUTES (IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE)
#define TARGET_ATTRIBUTES \
	(IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

/* Laid out as libibverbs' struct verbs_xrcd. */
struct xrcd_shell {
	struct ibv_xrcd xrcd;
	uint32_t comp_mask, handle;
};

static uint32_t handle_of(const struct ibv_xrcd *xrcd)
{
	return xrcd ? ((const struct xrcd_shell *)xrcd)->handle : 0;
}

/* Unknown bits are unsupported and missing ones are wrong, as libibverbs has it. */
static int check_mask(const char *what, uint32_t mask, uint32_t required, uint32_t known)
{
	if (mask & ~known)
		return refuse(EOPNOTSUPP, "%s does not take the comp_mask bits 0x%x", what,
			      mask & ~known);
	if (required & ~mask)
		return refuse(EINVAL, "%s needs the comp_mask bits 0x%x; set them and their fields",
			      what, required & ~mask);
	return 0;
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct verb_call verb = verb_begin(context, FEATURE_XRC);
	struct xrcd_shell *shell = malloc(sizeof(*shell));
	struct xrcd_object *xrcd = NULL;

	if (!verb.error)
		verb.error = check_mask("ibv_open_xrcd", attr->comp_mask, XRCD_ATTRIBUTES,
					XRCD_ATTRIBUTES);
	if (!verb.error)
		verb.error =
			shell ? xrcd_open(verb.context, attr->fd, attr->oflags, &xrcd) : -ENOMEM;
	if (xrcd)
		*shell = (struct xrcd_shell){ .xrcd = { context }, .handle = xrcd->object.handle };
	return verb_end_creation(&verb, shell);
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	return verb_destroy(xrcd->context, handle_of(xrcd), OBJECT_XRCD, xrcd);
}

static struct ibv_srq *create_xrc_srq(const struct installation *provider,
				      struct ibv_srq_init_attr_ex *attr)
{
	struct ibv_srq_init_attr plain = { .attr = attr->attr };
	int error = check_mask("an XRC SRQ", attr->comp_mask, SRQ_ATTRIBUTES, SRQ_ATTRIBUTES);
	struct ibv_srq *srq;

	if (!error && (!attr->pd || !attr->xrcd || !attr->cq))
		error = refuse(EINVAL, "an XRC SRQ needs a PD, an XRC domain and a CQ");
	if (error)
		return verb_fail(error);
	srq = AMENDED(provider->create_srq(attr->pd, &plain), .xrcd = handle_of(attr->xrcd),
		      .cq = attr->cq->handle);
	if (!srq)
		return NULL;
	attr->attr = plain.attr;
	/* ibv_create_srq() would do this for the provider. */
	srq->context = provider->shell;
	srq->srq_context = attr->srq_context;
	srq->pd = attr->pd;
	srq->events_completed = 0;
	pthread_mutex_init(&srq->mutex, NULL);
	pthread_cond_init(&srq->cond, NULL);
	return srq;
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	const struct installation *provider = installation_find(context);

	if (!provider)
		return NULL;
	if (attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE && attr->srq_type == IBV_SRQT_XRC)
		return create_xrc_srq(provider, attr);
	return provider->create_srq_ex(context, attr);
}

static int get_srq_num(struct ibv_srq *shell, uint32_t *number)
{
	struct verb_call verb = verb_begin(shell->context, FEATURE_XRC);
	struct srq_object *srq = verb_find(&verb, shell->handle, OBJECT_SRQ);

	if (srq && srq->xrcd)
		*number = srq->number;
	else if (srq)
		verb.error = -EOPNOTSUPP;
	return verb_end(&verb);
}

/* The provider wants a PD and CQs, and reads only their handles. */
static struct ibv_qp *get_target(const struct installation *provider, struct ibv_xrcd *xrcd,
				 void *qp_context, const uint32_t *qpn)
{
	struct ibv_pd pd = { provider->shell, handle_of(xrcd) };
	struct ibv_cq cq = { .context = provider->shell };
	struct ibv_qp_init_attr plain = {
		.qp_context = qp_context, .send_cq = &cq, .recv_cq = &cq, .qp_type = IBV_QPT_RC
	};
	struct ibv_qp *qp = AMENDED(provider->create_qp(&pd, &plain), .qp_type = IBV_QPT_XRC_RECV,
				    .opens = qpn, .qpn = qpn ? *qpn : 0);

	if (!qp)
		return NULL;
	qp->pd = NULL;
	qp->send_cq = qp->recv_cq = NULL;
	qp->qp_type = IBV_QPT_XRC_RECV;
	qp->state = qpn ? IBV_QPS_UNKNOWN : IBV_QPS_RESET;
	return qp;
}

static struct ibv_qp *create_target(const struct installation *provider,
				    struct ibv_qp_init_attr_ex *attr)
{
	int error = check_mask("an XRC_RECV QP", attr->comp_mask, IBV_QP_INIT_ATTR_XRCD,
			       TARGET_ATTRIBUTES);
	struct ibv_qp *qp =
		error ? verb_fail(error) : get_target(provider, attr->xrcd, attr->qp_context, NULL);

	if (qp && attr->comp_mask & IBV_QP_INIT_ATTR_PD)
		qp->pd = attr->pd; /* librdmacm takes its identifier's PD from here */
	if (qp)
		attr->cap = (struct ibv_qp_cap){ 0 };
	return qp;
}

static struct ibv_qp *create_initiator(const struct installation *provider,
				       struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_init_attr_ex plain = { .qp_context = attr->qp_context,
					     .send_cq = attr->send_cq,
					     .recv_cq = attr->send_cq,
					     .cap = attr->cap,
					     .qp_type = IBV_QPT_RC,
					     .sq_sig_all = attr->sq_sig_all,
					     .comp_mask = attr->comp_mask & ~IBV_QP_INIT_ATTR_XRCD,
					     .pd = attr->pd };
	struct ibv_qp *qp;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd || !attr->send_cq)
		return verb_fail(refuse(EINVAL, "an XRC_SEND QP needs a PD and a send_cq"));
	if (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS)
		plain.create_flags = attr->create_flags;
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		plain.send_ops_flags = attr->send_ops_flags;
	qp = AMENDED(provider->create_qp_ex(provider->shell, &plain), .qp_type = IBV_QPT_XRC_SEND);
	if (!qp)
		return NULL;
	qp->recv_cq = NULL;
	qp->qp_type = IBV_QPT_XRC_SEND;
	attr->cap = plain.cap;
	return qp;
}

struct ibv_qp *verbs_create_xrc_qp(const struct installation *provider,
				   struct ibv_qp_init_attr_ex *attr)
{
	return attr->qp_type == IBV_QPT_XRC_RECV ? create_target(provider, attr)
						 : create_initiator(provider, attr);
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	const struct installation *provider = installation_find(context);
	int error = check_mask("ibv_open_qp", attr->comp_mask, OPEN_ATTRIBUTES,
			       OPEN_ATTRIBUTES | IBV_QP_OPEN_ATTR_CONTEXT);

	if (!error && attr->qp_type != IBV_QPT_XRC_RECV)
		error = refuse(EINVAL, "ibv_open_qp opens only QPs of type IBV_QPT_XRC_RECV");
	if (error || !provider)
		return verb_fail(error ? error : -EIO);
	return get_target(provider, attr->xrcd, attr->qp_context, &attr->qp_num);
}

void install_xrc_verbs(const struct extension_site *site)
{
	struct verbs_context *context = site->context;

	site->installation->create_qp = (void *)context->context.ops._compat_create_qp;
	site->installation->create_srq = (void *)context->context.ops._compat_create_srq;
	site->installation->create_srq_ex = context->create_srq_ex;
	context->open_xrcd = open_xrcd;
	context->close_xrcd = close_xrcd;
	context->create_srq_ex = create_srq_ex;
	context->get_srq_num = get_srq_num;
	context->open_qp = open_qp;
}
