#include "report/injected.h"

#define LOSS (FAULT_BIT(FAULT_DROP) | FAULT_BIT(FAULT_CORRUPT))
#define QUEUEING (FAULT_BIT(FAULT_DELAY) | FAULT_BIT(FAULT_RATE) | FAULT_BIT(FAULT_REORDER))
#define RETRANSMISSION (LOSS | QUEUEING | NAK_SEQUENCE)

/* A bit for each value of the nak fault, above the bits of the kinds. */
#define NAK_BIT(syndrome) FAULT_BIT(FAULT_KINDS + (syndrome)-AETH_NAK)
#define NAK_SEQUENCE NAK_BIT(AETH_NAK_SEQUENCE)
#define NAK_INVALID NAK_BIT(AETH_NAK_INVALID_REQUEST)
#define NAK_ACCESS NAK_BIT(AETH_NAK_REMOTE_ACCESS)
#define NAK_OPERATION NAK_BIT(AETH_NAK_REMOTE_OPERATION)
#define FATAL_NAKS (NAK_INVALID | NAK_ACCESS | NAK_OPERATION)

/* A QP that a fault has failed discards packets, so its peer times out. */
#define QP_FAILURE \
	(FATAL_FAULTS | FATAL_NAKS | FAULT_BIT(FAULT_MEMORY) | FAULT_BIT(FAULT_BAD_RESPONSE))
#define CQ_FAULTS (FAULT_BIT(FAULT_CQ_ERROR) | FAULT_BIT(FAULT_CQ_LOAD))

/* The faults that can raise each counter that means trouble. */
static const uint32_t causes[NAMED_COUNTERS] = {
	[COUNTER_TX_ROCE_DISCARDS] = QUEUEING,
	[COUNTER_RX_ROCE_ERRORS] = FAULT_BIT(FAULT_CORRUPT),
	[COUNTER_RX_ICRC_ENCAPSULATED] = FAULT_BIT(FAULT_CORRUPT),
	[COUNTER_RX_ROCE_DISCARDS] = RETRANSMISSION | QP_FAILURE | FAULT_BIT(FAULT_DUPLICATE),
	[COUNTER_RECOVERABLE_ERRORS] = RETRANSMISSION | QP_FAILURE,
	[COUNTER_LOCAL_ACK_TIMEOUT_ERR] = RETRANSMISSION | QP_FAILURE,
	[COUNTER_PACKET_SEQ_ERR] = RETRANSMISSION,
	[COUNTER_IMPLIED_NAK_SEQ_ERR] = RETRANSMISSION,
	[COUNTER_RNR_NAK_RETRY_ERR] = FAULT_BIT(FAULT_RNR),
	[COUNTER_MAX_RETRY_EXCEEDED] = RETRANSMISSION | QP_FAILURE,
	[COUNTER_RETRY_RNR_EXCEEDED_ERR] = FAULT_BIT(FAULT_RNR),
	[COUNTER_UNRECOVERABLE_ERR] = FATAL_FAULTS,
	[COUNTER_BAD_RESP_ERR] = FAULT_BIT(FAULT_BAD_RESPONSE),
	[COUNTER_LOCAL_PROTECTION_ERR] = FAULT_BIT(FAULT_MEMORY),
	[COUNTER_REQ_REMOTE_INVALID_REQUEST] = NAK_INVALID,
	[COUNTER_REQ_REMOTE_ACCESS_ERRORS] = NAK_ACCESS,
	[COUNTER_REMOTE_OP_ERR] = NAK_OPERATION | FATAL_FAULTS | FAULT_BIT(FAULT_MEMORY),
	[COUNTER_REQ_CQE_ERROR] = RETRANSMISSION | QP_FAILURE | FAULT_BIT(FAULT_RNR),
	[COUNTER_DUPLICATE_REQUEST] = RETRANSMISSION | FAULT_BIT(FAULT_DUPLICATE),
	[COUNTER_OUT_OF_SEQUENCE] = RETRANSMISSION | FAULT_BIT(FAULT_RNR),
	[COUNTER_OUT_OF_SEQ_REQUEST] = RETRANSMISSION,
	[COUNTER_OUT_OF_BUFFER] = FAULT_BIT(FAULT_RNR),
	[COUNTER_SEND_RNR_ERR] = FAULT_BIT(FAULT_RNR),
	[COUNTER_RESP_REMOTE_ACCESS_ERRORS] = NAK_ACCESS,
	[COUNTER_RES_SRQ_ERR] = SRQ_FAULTS,
	[COUNTER_RES_CMP_ERR] = CQ_FAULTS,
	[COUNTER_RES_CQ_LOAD_ERR] = FAULT_BIT(FAULT_CQ_LOAD),
	[COUNTER_RES_SRQ_LOAD_ERR] = FAULT_BIT(FAULT_SRQ_LOAD),
	[COUNTER_RES_RX_PCI_ERR] = FAULT_BIT(FAULT_MEMORY),
	[COUNTER_RES_TX_PCI_ERR] = FAULT_BIT(FAULT_MEMORY),
	[COUNTER_RESP_CQE_ERROR] = FATAL_NAKS | FAULT_BIT(FAULT_MEMORY),
	[COUNTER_NP_ECN_MARKED_ROCE_PACKETS] = FAULT_BIT(FAULT_ECN),
	[COUNTER_NP_CNP_PKTS] = FAULT_BIT(FAULT_ECN),
	[COUNTER_RP_CNP_HANDLED] = FAULT_BIT(FAULT_ECN),
};

/* The rule comes from shared memory, so its numbers are checked. */
static uint32_t rule_bit(const struct fired_rule *rule)
{
	if (rule->kind != FAULT_NAK)
		return rule->kind < FAULT_KINDS ? FAULT_BIT(rule->kind) : 0;
	if (rule->value < AETH_NAK_SEQUENCE || rule->value > AETH_NAK_REMOTE_OPERATION)
		return 0;
	return NAK_BIT(rule->value);
}

static bool rule_raises(const struct fired_rule *rule, const struct counter_info *info)
{
	/* Gauges and other drivers' counters have no cell in the table. */
	return info && info->cell < NAMED_COUNTERS && info == counter_info(info->cell) &&
	       causes[info->cell] & rule_bit(rule);
}

const struct fired_rule *rule_behind(const struct reading *reading, const struct counter_info *info)
{
	const struct fired_rule *likeliest = NULL;

	for (unsigned int i = 0; i < reading->rule_count; i++) {
		const struct fired_rule *rule = &reading->rules[i];

		if (rule_raises(rule, info) && (!likeliest || rule->fired > likeliest->fired))
			likeliest = rule;
	}
	return likeliest;
}
