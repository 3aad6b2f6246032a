#include "report/wc_status.h"

#include "base/text.h"

#define PREFIX "IBV_WC_"
#define ROW(id, meaning, advice, ...) \
	[IBV_WC_##id] = { IBV_WC_##id, PREFIX #id, meaning, advice, { __VA_ARGS__ } }

#define NEVER_REPORTED \
	"uroce never reports it. Check that the completion came from a successful poll."
#define RD_ONLY \
	"It belongs to the reliable datagram service, which libibverbs lacks. " NEVER_REPORTED
#define TAG_MATCHING_ONLY "It needs an adapter with tag matching. " NEVER_REPORTED

/* clang-format off */
const struct wc_status_info wc_statuses[WC_STATUSES] = {
	ROW(SUCCESS, "The work request was carried out.", "", NULL),
	ROW(LOC_LEN_ERR, "A message did not fit the receive buffer, or a send request was too long.",
	    "Post receives that hold the largest message; a UD receive needs 40 more bytes, for the GRH. Keep a send within max_msg_sz, and on UD within the MTU.",
	    "res_exceeds_wqe", "resp_local_length_error", "req_cqe_error"),
	ROW(LOC_QP_OP_ERR, "The QP cannot carry out the work request.",
	    "The opcode does not suit the QP type, the address handle is gone, max_rd_atomic is 0, or a receive's scatter list is malformed. Correct the work request or the QP.",
	    "local_qp_op_err", "res_wqe_format_err"),
	ROW(LOC_EEC_OP_ERR, "The local end-to-end context cannot carry out the work request.", RD_ONLY, NULL),
	ROW(LOC_PROT_ERR, "A local buffer is not covered by its lkey.",
	    "The lkey is stale or from another PD, or the buffer is outside the region or unmapped. Register the whole buffer, with IBV_ACCESS_LOCAL_WRITE if data arrives in it, and keep it until the completion.",
	    "local_protection_err", "res_mem_err", "res_rx_pci_err"),
	ROW(WR_FLUSH_ERR, "The work request was discarded because its QP is in the error state.",
	    "This is normal after a disconnect. Otherwise the cause is the first completion with another status, or an asynchronous event; `uroce explain` shows the latest QP failures.",
	    "req_cqe_flush_error", "resp_cqe_flush_error"),
	ROW(MW_BIND_ERR, "A memory window could not be bound or invalidated.",
	    "Register the region with IBV_ACCESS_MW_BIND, keep the window inside it, and invalidate a type 2 window before binding it again.",
	    "mem_mgmt_op_err"),
	ROW(BAD_RESP_ERR, "A response's opcode or length did not fit the request.",
	    "The two QPs differ in path_mtu, or the peer is faulty. Give both the same MTU.",
	    "bad_resp_err"),
	ROW(LOC_ACCESS_ERR, "An incoming WRITE with immediate was refused access to local memory.",
	    "The peer's rkey or address is wrong, or the region lacks IBV_ACCESS_REMOTE_WRITE. The peer gets IBV_WC_REM_ACCESS_ERR.",
	    "resp_remote_access_errors", "res_rx_invalid_rkey", "res_rx_domain_err", "res_rx_no_perm", "res_rx_range_err"),
	ROW(REM_INV_REQ_ERR, "The peer refused the request as invalid.",
	    "A SEND outgrew the receive buffer, the peer's QP lacks an access flag, too many READs were in flight, an atomic was misaligned, or the MTUs differ. The peer's res_ counters say which.",
	    "req_remote_invalid_request", "res_exceeds_wqe", "res_unsup_opcode", "res_irrq_oflow", "res_unaligned_atomic", "res_rem_inv_err"),
	ROW(REM_ACCESS_ERR, "The peer refused access to its memory.",
	    "The rkey is wrong or stale, the address or length is outside the region, or the region lacks the remote access flag. The peer's res_rx_ and res_tx_ counters say which.",
	    "req_remote_access_errors", "resp_remote_access_errors"),
	ROW(REM_OP_ERR, "The peer could not carry out a valid request.",
	    "The peer posted a bad receive buffer, unmapped registered memory, or has a failed CQ or SRQ. Run `uroce explain` there.",
	    "remote_op_err", "res_mem_err", "res_rx_pci_err", "res_tx_pci_err", "res_cmp_err", "res_srq_err"),
	ROW(RETRY_EXC_ERR, "The request was not acknowledged within retry_cnt retries.",
	    "The peer is dead, stopped or unreachable; its QP is not in RTR or RTS; the GID, QP number or starting PSN is wrong; or packets are lost, perhaps to a fault rule. `uroce explain` shows the QP's failure and the rules that fired.",
	    "max_retry_exceeded", "local_ack_timeout_err", "packet_seq_err"),
	ROW(RNR_RETRY_EXC_ERR, "The peer posted no receive within rnr_retry retries.",
	    "Post receives before the sender starts, or set rnr_retry to 7, which retries for ever. " RNR_TIMER_ADVICE,
	    "retry_rnr_exceeded_err", "rnr_nak_retry_err", "out_of_buffer"),
	ROW(LOC_RDD_VIOL_ERR, "The QP and its end-to-end context are in different domains.", RD_ONLY, NULL),
	ROW(REM_INV_RD_REQ_ERR, "The peer refused a reliable datagram as invalid.", RD_ONLY, NULL),
	ROW(REM_ABORT_ERR, "The sender abandoned a message that was being received.", NEVER_REPORTED, NULL),
	ROW(INV_EECN_ERR, "The number of the end-to-end context is invalid.", RD_ONLY, NULL),
	ROW(INV_EEC_STATE_ERR, "The end-to-end context is in the wrong state.", RD_ONLY, NULL),
	ROW(FATAL_ERR, "The adapter has failed.",
	    "uroce reports that as IBV_EVENT_QP_FATAL or IBV_EVENT_DEVICE_FATAL, and flushes the work. On hardware, read the kernel's log.",
	    "unrecoverable_err"),
	ROW(RESP_TIMEOUT_ERR, "A management datagram got no response in time.", NEVER_REPORTED, NULL),
	ROW(GENERAL_ERR, "An error that no other status describes.",
	    "On hardware, look at the completion's vendor_err and the kernel's log. " NEVER_REPORTED, NULL),
	ROW(TM_ERR, "An operation on a tag list failed.", TAG_MATCHING_ONLY, NULL),
	ROW(TM_RNDV_INCOMPLETE, "A tag matched, but the program must finish the rendezvous itself.", TAG_MATCHING_ONLY, NULL),
};
/* clang-format on */

/* Folds the name, and skips the prefix of libibverbs or of the kernel. */
static const char *bare_name(char *text, size_t size, const char *typed)
{
	static const char *const prefixes[] = { "ibv_wc_", "ib_wc_", "wc_" };

	text_fold(text, size, typed);
	for (char *dash; (dash = strchr(text, '-'));)
		*dash = '_';
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(text, prefixes[i], strlen(prefixes[i])))
			return text + strlen(prefixes[i]);
	return text;
}

static const struct wc_status_info *find_within(const char *name, size_t most_edits)
{
	const struct wc_status_info *nearest = NULL;
	size_t least = most_edits + 1;

	for (unsigned int i = 0; i < WC_STATUSES; i++) {
		size_t edits = text_edit_distance(name, wc_statuses[i].name + strlen(PREFIX));

		if (edits < least) {
			least = edits;
			nearest = &wc_statuses[i];
		}
	}
	return nearest;
}

const struct wc_status_info *wc_status_find(const char *typed)
{
	char text[64];
	const char *name = bare_name(text, sizeof(text), typed);
	uint64_t number;

	if (!text_to_integer(text, WC_STATUSES - 1, &number))
		return &wc_statuses[number];
	return find_within(name, 0);
}

const struct wc_status_info *wc_status_nearest(const char *typed)
{
	char text[64];

	return find_within(bare_name(text, sizeof(text), typed), 4);
}
