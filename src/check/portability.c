#include "check/portability.h"

#include "base/compat.h"
#include "base/text.h"
#include "check/report.h"
#include "objects/key.h"
#include "transport/wqe.h"

static struct adapter adapters[ADAPTERS];
static struct adapter *const portable = &adapters[ADAPTER_PORTABLE];

struct excess {
	char text[400];
};

void portability_init(void)
{
	for (enum adapter_id id = 0; id < ADAPTERS; id++)
		adapter_load(id, &adapters[id]);
}

/* A limit of 0 is that of a missing feature, which is reported as such. */
static bool is_beyond(uint64_t amount, enum adapter_id id, enum trait limit)
{
	return amount > adapter_limit(&adapters[id], limit) && adapter_limit(&adapters[id], limit);
}

static bool beyond_any(uint64_t amount, enum trait limit)
{
	for_each_hardware_adapter(id)
		if (is_beyond(amount, id, limit))
			return true;
	return false;
}

static void need_amount(struct excess *excess, const char *field, uint64_t amount, enum trait limit)
{
	const char *joint = " is beyond";

	if (amount <= adapter_limit(portable, limit) || !beyond_any(amount, limit))
		return;
	text_append(excess->text, sizeof(excess->text), "%s%s %llu", *excess->text ? " " : "",
		    field, (unsigned long long)amount);
	for_each_hardware_adapter(id) {
		if (!is_beyond(amount, id, limit))
			continue;
		text_append(excess->text, sizeof(excess->text), "%s %s's %llu", joint,
			    adapters[id].name,
			    (unsigned long long)adapter_limit(&adapters[id], limit));
		joint = ",";
	}
	text_append(excess->text, sizeof(excess->text), ".");
}

static void need_feature(struct excess *excess, bool needed, enum trait feature)
{
	const char *joint = "";

	if (!needed || adapter_has(portable, feature))
		return;
	text_append(excess->text, sizeof(excess->text), "%sIt needs %s, missing on ",
		    *excess->text ? " " : "", trait_infos[feature].name);
	for_each_hardware_adapter(id) {
		if (adapter_has(&adapters[id], feature))
			continue;
		text_append(excess->text, sizeof(excess->text), "%s%s", joint, adapters[id].name);
		joint = ", ";
	}
	text_append(excess->text, sizeof(excess->text), ".");
}

static void report(const struct excess *excess, const struct object *object,
		   const struct stack *stack)
{
	if (*excess->text)
		check_report(CHECK_PORTABILITY, object, BLAME({ "asked for", stack }), "%s",
			     excess->text);
}

static void judge_qp(struct excess *excess, struct qp_object *qp)
{
	const struct service_traits *service = &qp_transport(qp)->service;
	const struct ibv_qp_cap *cap = &qp->cap;

	need_amount(excess, "max_send_wr", cap->max_send_wr, LIMIT_QP_WR);
	need_amount(excess, "max_recv_wr", cap->max_recv_wr, LIMIT_QP_WR);
	need_amount(excess, "max_send_sge", cap->max_send_sge, LIMIT_SGE);
	need_amount(excess, "max_recv_sge", cap->max_recv_sge, LIMIT_SGE);
	/* So much is granted without being asked for. */
	if (cap->max_inline_data > cap->max_send_sge * sizeof(struct ibv_sge))
		need_amount(excess, "max_inline_data", cap->max_inline_data,
			    service->connected ? LIMIT_INLINE : LIMIT_UD_INLINE);
	need_feature(excess, !service->connected, FEATURE_UD);
	need_feature(excess, service->connected && !service->reliable, FEATURE_UC);
	need_feature(excess, qp->qp.summary->type == IBV_QPT_XRC_SEND, FEATURE_XRC);
}

static void judge_cq(struct excess *excess, struct cq_object *cq)
{
	need_amount(excess, "cqe", cq_capacity(cq), LIMIT_CQE);
	need_feature(excess, cq_queue(cq)->has_timestamps, FEATURE_TIMESTAMPS);
}

static void judge_srq(struct excess *excess, struct srq_object *srq)
{
	struct ibv_srq_attr attr;

	srq_query(srq, &attr);
	need_feature(excess, true, FEATURE_SRQ);
	need_amount(excess, "max_wr", attr.max_wr, LIMIT_SRQ_WR);
	need_amount(excess, "max_sge", attr.max_sge, LIMIT_SRQ_SGE);
}

static void judge_region(struct excess *excess, uint32_t access)
{
	need_feature(excess, access & IBV_ACCESS_ON_DEMAND, FEATURE_ON_DEMAND);
	need_feature(excess, access & (IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT),
		     FEATURE_FLUSH);
}

/* The first limits are those of the resources, in their order. */
static void judge_count(struct excess *excess, const struct object *object)
{
	const struct client *client = &object->context->process->client;
	enum resource resource = object->claim.resource;
	char field[32] = "";

	if (resource > RESOURCE_AH)
		return;
	text_append(field, sizeof(field), "A count of %ss of", resource_names[resource]);
	need_amount(excess, field,
		    usage_current(client->state, object->context->device_index, resource),
		    (enum trait)resource);
}

void portability_check_object(struct object *object, const struct stack *made)
{
	struct excess excess = { "" };

	if (!check_is_on(CHECK_PORTABILITY))
		return;
	if (object->kind == OBJECT_QP)
		judge_qp(&excess, (struct qp_object *)object);
	else if (object->kind == OBJECT_SRQ)
		judge_srq(&excess, (struct srq_object *)object);
	else if (object->kind == OBJECT_CQ)
		judge_cq(&excess, (struct cq_object *)object);
	else if (object->kind == OBJECT_MR)
		judge_region(&excess, ((struct key_object *)object)->entry->access);
	need_feature(&excess, object->kind == OBJECT_MW, FEATURE_WINDOWS);
	judge_count(&excess, object);
	report(&excess, object, made);
}

/* librdmacm asks for ECE on every connection, and does without. */
void portability_check_verb(enum trait feature)
{
	struct excess excess = { "" };

	if (!check_is_on(CHECK_PORTABILITY))
		return;
	need_feature(&excess,
		     feature != FEATURE_ECE || !stack_passes_through(stack_here(), "librdmacm."),
		     feature);
	report(&excess, NULL, stack_here());
}

void portability_check_attributes(struct qp_object *qp, int mask)
{
	const struct ibv_qp_attr *attr = &qp_transport(qp)->attr;
	struct excess excess = { "" };

	if (!check_is_on(CHECK_PORTABILITY))
		return;
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		need_amount(&excess, "max_rd_atomic", attr->max_rd_atomic, LIMIT_RD_ATOMIC);
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		need_amount(&excess, "max_dest_rd_atomic", attr->max_dest_rd_atomic,
			    LIMIT_RD_ATOMIC);
	need_feature(&excess, mask & IBV_QP_RATE_LIMIT, FEATURE_RATE_LIMIT);
	report(&excess, &qp->object, stack_here());
}

void portability_check_request(const struct qp_object *qp, const struct send_wqe *wqe,
			       const struct stack *posted)
{
	unsigned int traits = wqe_traits(wqe->opcode);
	struct excess excess;

	if (!check_is_on(CHECK_PORTABILITY))
		return;
	excess.text[0] = '\0';
	need_amount(&excess, "A message's length of", wqe->length, LIMIT_MESSAGE);
	need_feature(&excess, traits & WQE_ATOMIC,
		     traits & WQE_FETCHES ? FEATURE_ATOMICS : FEATURE_ATOMIC_WRITE);
	need_feature(&excess, traits & WQE_FLUSHES, FEATURE_FLUSH);
	report(&excess, &qp->object, posted);
}
