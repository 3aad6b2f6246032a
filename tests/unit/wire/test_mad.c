/* MAD layouts, against the connection messages that Linux sent. */
#include "support/captures.h"
#include "support/unit.h"
#include "wire/mad.h"

static struct cm_message latest[CM_SIDR_REP + 1];

static void check_addresses(const struct cm_message *request, const struct flow *flow)
{
	uint8_t header[CM_IP_HEADER_SIZE];
	union ip_address source, destination;
	union ibv_gid gids[2];

	assert_int_equal(cm_decode_addresses(request->private_data, &source, &destination), 0);
	gids[0] = gid_from_sockaddr(&source);
	gids[1] = gid_from_sockaddr(&destination);
	assert_true(gid_equal(&gids[0], &flow->sgid) && gid_equal(&gids[1], &flow->dgid));
	cm_encode_addresses(&source, &destination, header);
	assert_memory_equal(header, request->private_data, sizeof(header));
}

static void keep_message(struct captured *captured)
{
	struct cm_message message;
	uint8_t mad[MAD_SIZE];
	struct packet packet;

	assert_int_equal(packet_decode(captured->bytes, captured->size, &packet), 0);
	if (packet.dest_qp != GSI_QPN)
		return;
	assert_int_equal(cm_decode(packet.payload, &message), 0);
	cm_encode(&message, mad);
	assert_memory_equal(mad, packet.payload, MAD_SIZE);
	if (message.attribute == CM_REQ || message.attribute == CM_SIDR_REQ)
		check_addresses(&message, &captured->flow);
	if (message.attribute == CM_REQ)
		assert_true(gid_equal(&message.local_gid, &captured->flow.sgid) &&
			    gid_equal(&message.remote_gid, &captured->flow.dgid));
	latest[message.attribute] = message;
}

/* Every message must also encode to the bytes that it came from. */
static void load(const char *pattern)
{
	memset(latest, 0, sizeof(latest));
	assert_int_not_equal(captures_visit(pattern, keep_message), 0);
}

static void assert_answers(enum cm_attribute answer, enum cm_attribute question)
{
	assert_int_not_equal(latest[question].local_id, 0);
	assert_int_equal(latest[answer].remote_id, latest[question].local_id);
	assert_int_equal(latest[answer].transaction, latest[question].transaction);
}

TEST(rpings_handshakes_decode)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		load(ipv6 ? "rping-ipv6*" : "rping-ipv4*");
		assert_answers(CM_REP, CM_REQ);
		assert_answers(CM_RTU, CM_REP);
		assert_int_equal(latest[CM_REQ].service_id >> 16, 0x0106);
		assert_int_equal(latest[CM_REQ].pkey, DEFAULT_PKEY);
		assert_int_equal(latest[CM_REQ].mtu, IBV_MTU_1024);
		assert_int_equal(latest[CM_REQ].retry_count, 7);
		assert_int_equal(latest[CM_REQ].max_cm_retries, 15);
		assert_int_equal(latest[CM_REP].responder_resources, 1);
	}
}

TEST(a_refusal_decodes)
{
	load("cm-reject*");
	assert_answers(CM_REJ, CM_REQ);
	assert_int_equal(latest[CM_REJ].reason, 8); /* invalid service ID */
}

TEST(a_datagram_services_handshake_decodes)
{
	load("ud-sidr*");
	assert_answers(CM_SIDR_REP, CM_SIDR_REQ);
	assert_int_equal(latest[CM_SIDR_REP].qkey, 0x01234567);
	assert_int_equal(latest[CM_SIDR_REP].status, 0);
}

TEST(private_data_has_the_specified_sizes)
{
	static const unsigned int sizes[] = { 92, 222, 148, 196, 224, 220, 224, 216, 136 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		assert_int_equal(cm_private_size(CM_REQ + i), sizes[i]);
}

TEST(other_versions_classes_methods_and_attributes_are_refused)
{
	static const uint8_t changes[][2] = { { 0, 2 },
					      { 1, 4 },
					      { 2, 1 },
					      { 3, MAD_GET },
					      { 16, 1 },
					      { 17, CM_REQ - 1 },
					      { 17, CM_SIDR_REP + 1 } };
	struct cm_message message = { .attribute = CM_RTU };
	uint8_t mad[MAD_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		cm_encode(&message, mad);
		mad[changes[i][0]] = changes[i][1];
		assert_int_equal(cm_decode(mad, &message), -EBADMSG);
	}
}

TEST(a_field_spans_bytes_and_spares_its_neighbours)
{
	uint8_t bytes[] = { 0xff, 0xff, 0xff };

	mad_put_bits(bytes, 6, 12, 0x7001);
	assert_memory_equal(bytes, "\xfc\x00\x7f", sizeof(bytes));
	assert_int_equal(mad_get_bits(bytes, 5, 13), 0x1001);
}

RUN_TESTS(CASE(rpings_handshakes_decode), CASE(a_refusal_decodes),
	  CASE(a_datagram_services_handshake_decodes), CASE(private_data_has_the_specified_sizes),
	  CASE(other_versions_classes_methods_and_attributes_are_refused),
	  CASE(a_field_spans_bytes_and_spares_its_neighbours))
