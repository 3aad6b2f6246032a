#include "transport/budget.h"

#define MIN_BUDGET (32 * KIB)
#define REGROWTH 32 /* bytes acknowledged for each byte that the budget gets back */

/* However small a packet is, it takes about a kilobyte of a socket's buffer. */
static uint64_t cost_of(const struct qp *qp, uint32_t packets)
{
	return packets * max_u64(qp->mtu, KIB);
}

void budget_update_charge(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	uint64_t charge;

	if (!qp->on_wire)
		return;
	if (psn_before(requester->charged_from, requester->unacked_psn))
		requester->charged_from = requester->unacked_psn;
	charge = cost_of(qp, requester->next_psn - requester->charged_from);
	qp->transport->budget.used += charge - requester->charge;
	requester->charge = charge;
}

void budget_release(struct qp *qp)
{
	qp->requester.charged_from = qp->requester.next_psn;
	budget_update_charge(qp);
}

void budget_on_ack(struct qp *qp, uint32_t packets)
{
	struct tx_budget *budget = &qp->transport->budget;

	budget->withheld -= min_u64(budget->withheld, (uint64_t)packets * qp->mtu / REGROWTH);
	budget->last_ack = qp->transport->now;
}

/* While other QPs get their ACKs, a timeout is about one peer and must not slow the rest. */
void budget_on_timeout(struct qp *qp)
{
	struct tx_budget *budget = &qp->transport->budget;
	uint64_t open = budget->limit - budget->withheld;

	if (qp->transport->now < max_u64(budget->last_cut, budget->last_ack) + QUIET_TIME)
		return;
	budget->last_cut = qp->transport->now;
	budget->withheld = budget->limit - min_u64(max_u64(open / 2, MIN_BUDGET), open);
}

bool budget_is_spent(const struct qp *qp, uint32_t packets)
{
	const struct tx_budget *budget = &qp->transport->budget;

	return budget->used + cost_of(qp, packets) >= budget->limit - budget->withheld;
}

bool budget_allows_overdraft(const struct qp *qp)
{
	const struct tx_budget *budget = &qp->transport->budget;

	return budget->used < budget->limit + budget->limit / 2;
}
