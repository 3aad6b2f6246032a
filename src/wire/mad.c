#include "wire/mad.h"

#include "wire/bytes.h"

#define CM_CLASS_VERSION 2
#define CM_BODY_SIZE (MAD_SIZE - MAD_HEADER_SIZE)
#define REQ_LOCAL_GID_OFFSET 56
#define REQ_REMOTE_GID_OFFSET 72

struct mad_header mad_decode_header(const uint8_t mad[MAD_SIZE])
{
	return (struct mad_header){ mad[0],
				    mad[1],
				    mad[2],
				    mad[3],
				    get_be16(mad + 4),
				    get_be16(mad + 16),
				    get_be32(mad + 20),
				    get_be64(mad + 8) };
}

void mad_encode_header(const struct mad_header *header, uint8_t mad[MAD_SIZE])
{
	mad[0] = header->base_version;
	mad[1] = header->class;
	mad[2] = header->class_version;
	mad[3] = header->method;
	put_be32(mad + 4, (uint32_t)header->status << 16);
	put_be64(mad + 8, header->transaction);
	put_be32(mad + 16, (uint32_t)header->attribute << 16);
	put_be32(mad + 20, header->modifier);
}

uint64_t mad_get_bits(const uint8_t *bytes, unsigned int bit, unsigned int width)
{
	uint64_t value = 0;

	for (; width--; bit++)
		value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
	return value;
}

void mad_put_bits(uint8_t *bytes, unsigned int bit, unsigned int width, uint64_t value)
{
	for (; width--; bit++)
		bytes[bit / 8] = (bytes[bit / 8] & ~(0x80 >> bit % 8)) | (value >> width & 1)
										 << (7 - bit % 8);
}

struct field {
	uint16_t member, bit;
	uint8_t width; /* 0 ends a list */
	uint8_t shift; /* of a part of the member */
};

#define PART(member, shift, byte, bit, width)                                       \
	{                                                                           \
		offsetof(struct cm_message, member), (byte)*8 + (bit), width, shift \
	}
#define AT(member, byte, bit, width) PART(member, 0, byte, bit, width)
#define BOTH_IDS AT(local_id, 0, 0, 32), AT(remote_id, 4, 0, 32)

/* From the InfiniBand specification, volume 1, chapter 12. */
static const struct layout {
	uint8_t private_offset;
	struct field fields[30];
} layouts[] = {
	{ 140, /* REQ */
	  { AT(local_id, 0, 0, 32),
	    AT(ece_vendor, 5, 0, 24),
	    AT(service_id, 8, 0, 64),
	    AT(guid, 16, 0, 64),
	    AT(qkey, 28, 0, 32),
	    AT(qpn, 32, 0, 24),
	    AT(responder_resources, 35, 0, 8),
	    AT(initiator_depth, 39, 0, 8),
	    AT(remote_cm_timeout, 43, 0, 5),
	    AT(transport, 43, 5, 2),
	    AT(flow_control, 43, 7, 1),
	    AT(psn, 44, 0, 24),
	    AT(local_cm_timeout, 47, 0, 5),
	    AT(retry_count, 47, 5, 3),
	    AT(pkey, 48, 0, 16),
	    AT(mtu, 50, 0, 4),
	    AT(rnr_retry_count, 50, 5, 3),
	    AT(max_cm_retries, 51, 0, 4),
	    AT(srq, 51, 4, 1),
	    AT(extended_transport, 51, 5, 3),
	    AT(local_lid, 52, 0, 16),
	    AT(remote_lid, 54, 0, 16),
	    AT(flow_label, 88, 0, 20),
	    AT(rate, 91, 2, 6),
	    AT(traffic_class, 92, 0, 8),
	    AT(hop_limit, 93, 0, 8),
	    AT(ack_timeout, 95, 0, 5) } },
	{ 10, /* MRA */
	  { BOTH_IDS, AT(answered, 8, 0, 2), AT(service_timeout, 9, 0, 5) } },
	{ 84, /* REJ; the GUID is the additional information of a timeout */
	  { BOTH_IDS, AT(answered, 8, 0, 2), AT(info_length, 9, 0, 7), AT(reason, 10, 0, 16),
	    AT(guid, 12, 0, 64) } },
	{ 36, /* REP */
	  { BOTH_IDS, AT(qkey, 8, 0, 32), AT(qpn, 12, 0, 24), AT(eecn, 16, 0, 24),
	    AT(psn, 20, 0, 24), PART(ece_vendor, 16, 15, 0, 8), PART(ece_vendor, 8, 19, 0, 8),
	    PART(ece_vendor, 0, 23, 0, 8), AT(responder_resources, 24, 0, 8),
	    AT(initiator_depth, 25, 0, 8), AT(ack_delay, 26, 0, 5), AT(flow_control, 26, 7, 1),
	    AT(rnr_retry_count, 27, 0, 3), AT(srq, 27, 3, 1), AT(guid, 28, 0, 64) } },
	{ 8, /* RTU */
	  { BOTH_IDS } },
	{ 12, /* DREQ; the QP number is the receiver's */
	  { BOTH_IDS, AT(qpn, 8, 0, 24) } },
	{ 8, /* DREP */
	  { BOTH_IDS } },
	{ 16, /* SIDR_REQ */
	  { AT(local_id, 0, 0, 32), AT(pkey, 4, 0, 16), AT(service_id, 8, 0, 64) } },
	{ 96, /* SIDR_REP */
	  { AT(remote_id, 0, 0, 32), AT(status, 4, 0, 8), AT(qpn, 8, 0, 24),
	    AT(service_id, 12, 0, 64), AT(qkey, 20, 0, 32) } },
};

unsigned int cm_private_size(enum cm_attribute attribute)
{
	return CM_BODY_SIZE - layouts[attribute - CM_REQ].private_offset;
}

int cm_decode(const uint8_t mad[MAD_SIZE], struct cm_message *message)
{
	struct mad_header header = mad_decode_header(mad);
	const uint8_t *body = mad + MAD_HEADER_SIZE;
	const struct layout *layout;

	if (header.base_version != MAD_BASE_VERSION || header.class != MAD_CLASS_CM ||
	    header.class_version != CM_CLASS_VERSION || header.method != MAD_SEND ||
	    header.attribute < CM_REQ || header.attribute > CM_SIDR_REP)
		return -EBADMSG;
	layout = &layouts[header.attribute - CM_REQ];
	*message = (struct cm_message){ .attribute = header.attribute,
					.transaction = header.transaction,
					.ece_options = header.modifier };
	for (const struct field *field = layout->fields; field->width; field++)
		*(uint64_t *)((char *)message + field->member) |=
			mad_get_bits(body, field->bit, field->width) << field->shift;
	if (header.attribute == CM_REQ) {
		memcpy(&message->local_gid, body + REQ_LOCAL_GID_OFFSET, 16);
		memcpy(&message->remote_gid, body + REQ_REMOTE_GID_OFFSET, 16);
	}
	memcpy(message->private_data, body + layout->private_offset,
	       cm_private_size(header.attribute));
	return 0;
}

void cm_encode(const struct cm_message *message, uint8_t mad[MAD_SIZE])
{
	const struct layout *layout = &layouts[message->attribute - CM_REQ];
	uint8_t *body = mad + MAD_HEADER_SIZE;

	memset(mad, 0, MAD_SIZE);
	mad_encode_header(&(struct mad_header){ MAD_BASE_VERSION, MAD_CLASS_CM, CM_CLASS_VERSION,
						MAD_SEND, 0, message->attribute,
						message->ece_options, message->transaction },
			  mad);
	for (const struct field *field = layout->fields; field->width; field++)
		mad_put_bits(body, field->bit, field->width,
			     *(const uint64_t *)((const char *)message + field->member) >>
				     field->shift);
	if (message->attribute == CM_REQ) {
		memcpy(body + REQ_LOCAL_GID_OFFSET, &message->local_gid, 16);
		memcpy(body + REQ_REMOTE_GID_OFFSET, &message->remote_gid, 16);
	}
	memcpy(body + layout->private_offset, message->private_data,
	       cm_private_size(message->attribute));
}

/* Each address has 16 bytes, of which IPv4 uses the last four. */
static void put_address(const union ip_address *address, uint8_t *out)
{
	union ibv_gid gid = gid_from_sockaddr(address);

	memcpy(out, &gid, sizeof(gid));
	if (address->any.sa_family == AF_INET)
		memset(out, 0, 12);
}

void cm_encode_addresses(const union ip_address *source, const union ip_address *destination,
			 uint8_t out[CM_IP_HEADER_SIZE])
{
	out[0] = 0;
	out[1] = source->any.sa_family == AF_INET ? 0x40 : 0x60;
	put_be16(out + 2, sockaddr_port(source));
	put_address(source, out + 4);
	put_address(destination, out + 20);
}

int cm_decode_addresses(const uint8_t header[CM_IP_HEADER_SIZE], union ip_address *source,
			union ip_address *destination)
{
	bool ipv4 = header[1] >> 4 == 4;
	union ibv_gid from = gid_from_ip(ipv4 ? AF_INET : AF_INET6, header + (ipv4 ? 16 : 4));
	union ibv_gid to = gid_from_ip(ipv4 ? AF_INET : AF_INET6, header + (ipv4 ? 32 : 20));

	if (header[0] || (!ipv4 && header[1] >> 4 != 6))
		return -EBADMSG;
	gid_to_sockaddr(&from, get_be16(header + 2), source);
	gid_to_sockaddr(&to, 0, destination);
	return 0;
}
