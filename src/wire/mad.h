/* Management datagrams: the common header, and the connection manager's messages. */
#pragma once

#include "wire/gid.h"

#define MAD_SIZE 256
#define MAD_HEADER_SIZE 24
#define MAD_BASE_VERSION 1
#define GSI_QKEY 0x80010000

enum mad_class {
	MAD_CLASS_PERFORMANCE = 4,
	MAD_CLASS_CM = 7
};
enum mad_method {
	MAD_GET = 1,
	MAD_SET,
	MAD_SEND,
	MAD_RESPONSE = 0x80,
	MAD_GET_RESPONSE
};

enum mad_status {
	MAD_BAD_VERSION = 1 << 2,
	MAD_BAD_METHOD = 2 << 2,
	MAD_BAD_ATTRIBUTE = 3 << 2,
	MAD_BAD_VALUE = 7 << 2,
};

struct mad_header {
	uint8_t base_version, class, class_version, method;
	uint16_t status, attribute;
	uint32_t modifier;
	uint64_t transaction;
};

struct mad_header mad_decode_header(const uint8_t mad[MAD_SIZE]);
void mad_encode_header(const struct mad_header *header, uint8_t mad[MAD_SIZE]);

/* A field of up to 64 bits, `bit` bits into the bytes, most significant first. */
uint64_t mad_get_bits(const uint8_t *bytes, unsigned int bit, unsigned int width);
void mad_put_bits(uint8_t *bytes, unsigned int bit, unsigned int width, uint64_t value);

enum cm_attribute {
	CM_REQ = 0x10,
	CM_MRA,
	CM_REJ,
	CM_REP,
	CM_RTU,
	CM_DREQ,
	CM_DREP,
	CM_SIDR_REQ,
	CM_SIDR_REP,
};

/* The reasons in a REJ. */
enum reject_reason {
	REJECT_TIMEOUT = 4,
	REJECT_INVALID_COMM_ID = 6,
	REJECT_INVALID_SERVICE_ID = 8,
	REJECT_INVALID_TRANSPORT = 9,
	REJECT_STALE_CONNECTION = 10,
	REJECT_INVALID_GID = 12,
	REJECT_INVALID_MTU = 26,
	REJECT_CONSUMER = 28,
	REJECT_VENDOR_OPTION = 35,
};

/* Which message an MRA or a REJ answers. */
enum {
	ANSWERS_REQUEST,
	ANSWERS_REPLY,
	ANSWERS_OTHER
};

/* In a REQ. */
enum cm_transport {
	CM_TRANSPORT_RC,
	CM_TRANSPORT_UC,
	CM_TRANSPORT_EXTENDED = 3,
	CM_EXTENDED_XRC = 1,
};

enum sidr_status {
	SIDR_SUCCESS,
	SIDR_UNSUPPORTED,
	SIDR_REJECT
};

#define CM_MAX_PRIVATE_DATA 224

/* The fields of all the messages together. `local` and `remote` are as the sender sees them. */
struct cm_message {
	enum cm_attribute attribute;
	uint64_t transaction;
	uint64_t local_id, remote_id;
	uint64_t service_id, guid;
	uint64_t qpn, qkey, psn, pkey;
	uint64_t responder_resources, initiator_depth;
	uint64_t transport, extended_transport, flow_control, srq;
	uint64_t eecn; /* a REP from an XRC target has its QP number here */
	uint64_t ece_vendor;
	uint32_t ece_options; /* the header's attribute modifier */
	uint64_t retry_count, rnr_retry_count, ack_timeout, ack_delay;
	uint64_t local_cm_timeout, remote_cm_timeout, max_cm_retries;
	uint64_t mtu, local_lid, remote_lid, flow_label, rate, traffic_class, hop_limit;
	uint64_t answered;
	uint64_t service_timeout, reason, info_length, status;
	union ibv_gid local_gid, remote_gid;
	uint8_t private_data[CM_MAX_PRIVATE_DATA];
};

/* How much private data a message of this kind carries. */
unsigned int cm_private_size(enum cm_attribute attribute);
/* Returns -EBADMSG for anything but the messages above. */
int cm_decode(const uint8_t mad[MAD_SIZE], struct cm_message *message);
void cm_encode(const struct cm_message *message, uint8_t mad[MAD_SIZE]);

/* What rdma_cm puts in front of a request's private data. */
#define CM_IP_HEADER_SIZE 36

void cm_encode_addresses(const union ip_address *source, const union ip_address *destination,
			 uint8_t out[CM_IP_HEADER_SIZE]);
/* Leaves the destination's port zero, since that is in the service ID. */
int cm_decode_addresses(const uint8_t header[CM_IP_HEADER_SIZE], union ip_address *source,
			union ip_address *destination);
