/* The connection manager, one message at a time. */
#include "mgmt/cm_pair.h"

static uint32_t active, passive;
static struct sent_mad request;

static void start_request(uint16_t space)
{
	fresh_hosts();
	host_listen(server, space, "0.0.0.0", 4);
	active = host_connect(client, space, SERVER, CLIENT_QPN);
}

static void take_request(uint16_t space)
{
	start_request(space);
	request = pass(client, space == RDMA_PS_TCP ? CM_REQ : CM_SIDR_REQ);
	passive = expect_event(server, EVENT_CONNECT_REQUEST, 0).id;
}

static void reach_rtu(void)
{
	take_request(RDMA_PS_TCP);
	assert_int_equal(host_accept(server, passive, SERVER_QPN), 0);
	pass(server, CM_REP);
	expect_event(client, EVENT_CONNECT_RESPONSE, 0);
	assert_int_equal(host_confirm(client, active), 0);
}

static void establish(void)
{
	reach_rtu();
	pass(client, CM_RTU);
	expect_event(server, EVENT_ESTABLISHED, 0);
}

static void disconnect(struct cm_host *host, uint32_t id)
{
	assert_int_equal(CALL(host, DISCONNECT, disconnect, .id = id), 0);
}

static struct ib_uverbs_qp_attr attributes(struct cm_host *host, uint32_t id, uint32_t state)
{
	assert_int_equal(CALL(host, INIT_QP_ATTR, init_qp_attr, .id = id, .qp_state = state), 0);
	return host->out.qp_attr;
}

static void assert_sends_to(struct cm_host *from, uint32_t sender, struct cm_host *to,
			    uint32_t receiver)
{
	struct ib_uverbs_qp_attr sending = attributes(from, sender, IBV_QPS_RTS);
	struct ib_uverbs_qp_attr receiving = attributes(to, receiver, IBV_QPS_RTR);

	assert_int_equal(receiving.dest_qp_num, from == server ? SERVER_QPN : CLIENT_QPN);
	assert_int_equal(sending.sq_psn, receiving.rq_psn);
	assert_int_equal(sending.max_rd_atomic, receiving.max_dest_rd_atomic);
	assert_int_equal(sending.retry_cnt, offer(0).retry_count);
	assert_int_equal(sending.rnr_retry, offer(0).rnr_retry_count);
	assert_int_equal(receiving.path_mtu, IBV_MTU_1024);
	assert_int_equal(receiving.ah_attr.grh.flow_label, request.flow.label);
}

TEST(both_qps_get_matching_attributes)
{
	establish();
	assert_sends_to(client, active, server, passive);
	assert_sends_to(server, passive, client, active);
}

TEST(a_silent_host_is_unreachable_after_fifteen_retries)
{
	start_request(RDMA_PS_TCP);
	host_advance(client, GIVE_UP_TIME);
	assert_int_equal(client->sent, 16);
	assert_memory_equal(client->outbox[0].mad, client->outbox[15].mad, MAD_SIZE);
	expect_event(client, EVENT_UNREACHABLE, -ETIMEDOUT);
	assert_true(cm_deadline(&client->cm) == NEVER);
}

static void get_mra(void)
{
	take_request(RDMA_PS_TCP);
	deliver(client, &request);
	assert_null(host_event(server));
	pass(server, CM_MRA);
	host_advance(client, 60 * SECOND);
	assert_null(host_event(client));
}

TEST(an_mra_gives_a_slow_server_a_minute)
{
	get_mra();
	assert_int_equal(host_accept(server, passive, SERVER_QPN), 0);
	pass(server, CM_REP);
	expect_event(client, EVENT_CONNECT_RESPONSE, 0);
}

TEST(further_mras_give_no_more_time)
{
	get_mra();
	deliver(client, &request);
	pass(server, CM_MRA);
	host_advance(client, 10 * SECOND + GIVE_UP_TIME);
	expect_event(client, EVENT_UNREACHABLE, -ETIMEDOUT);
}

TEST(a_lost_rtu_is_repeated)
{
	reach_rtu();
	intercept(client, CM_RTU);
	host_advance(server, 200 * MILLISECOND);
	pass(server, CM_REP);
	pass(client, CM_RTU);
	expect_event(server, EVENT_ESTABLISHED, 0);
	assert_null(host_event(client));
}

TEST(a_disconnect_stands_for_a_lost_rtu)
{
	reach_rtu();
	intercept(client, CM_RTU);
	disconnect(client, active);
	pass(client, CM_DREQ);
	expect_event(server, EVENT_ESTABLISHED, 0);
	expect_event(server, EVENT_DISCONNECTED, 0);
}

TEST(a_lost_refusal_is_repeated_even_after_its_identifier_is_destroyed)
{
	take_request(RDMA_PS_TCP);
	CALL(server, REJECT, reject, .id = passive, .private_data_len = 1, .private_data = { 42 });
	CALL(server, DESTROY_ID, destroy_id, .id = passive);
	intercept(server, CM_REJ);
	deliver(client, &request);
	pass(server, CM_REJ);
	assert_int_equal(
		expect_event(client, EVENT_REJECTED, REJECT_CONSUMER).param.conn.private_data[0],
		42);
	assert_null(host_event(server));
}

TEST(a_lost_datagram_reply_is_repeated)
{
	take_request(RDMA_PS_UDP);
	assert_int_equal(host_accept(server, passive, SERVER_QPN), 0);
	intercept(server, CM_SIDR_REP);
	deliver(client, &request);
	pass(server, CM_SIDR_REP);
	assert_int_equal(expect_event(client, EVENT_ESTABLISHED, 0).param.ud.qp_num, SERVER_QPN);
	assert_null(host_event(server));
}

TEST(a_request_that_is_given_up_cannot_be_accepted)
{
	take_request(RDMA_PS_TCP);
	CALL(client, DESTROY_ID, destroy_id, .id = active);
	pass(client, CM_REJ);
	assert_int_equal(host_accept(server, passive, SERVER_QPN), -EINVAL);
}

TEST(a_path_mtu_above_the_ports_is_accepted)
{
	start_request(RDMA_PS_TCP);
	server->state.devices[0].mtu = IBV_MTU_512;
	pass(client, CM_REQ);
	server->state.devices[0].mtu = IBV_MTU_1024;
	passive = expect_event(server, EVENT_CONNECT_REQUEST, 0).id;
	assert_int_equal(attributes(server, passive, IBV_QPS_RTR).path_mtu, IBV_MTU_1024);
}

/* Passes the sender's oldest message on, with one of its fields changed. */
#define PASS_CHANGED(from, attribute, field, value)                 \
	do {                                                        \
		struct sent_mad sent = intercept(from, attribute);  \
		struct cm_message message;                          \
                                                                    \
		assert_int_equal(cm_decode(sent.mad, &message), 0); \
		message.field = (value);                            \
		cm_encode(&message, sent.mad);                      \
		deliver(from, &sent);                               \
	} while (0)

TEST(an_undefined_path_mtu_is_refused)
{
	for (uint32_t mtu = 0; mtu <= IBV_MTU_4096 + 1; mtu += IBV_MTU_4096 + 1) {
		start_request(RDMA_PS_TCP);
		PASS_CHANGED(client, CM_REQ, mtu, mtu);
		pass(server, CM_REJ);
		expect_event(client, EVENT_REJECTED, REJECT_INVALID_MTU);
	}
}

TEST(both_ends_get_linuxs_ack_timeout)
{
	establish();
	assert_int_equal(attributes(client, active, IBV_QPS_RTS).timeout, 17);
	assert_int_equal(attributes(server, passive, IBV_QPS_RTS).timeout, 17);
}

TEST(a_slow_responders_ack_delay_lengthens_the_timeout)
{
	static const uint8_t delays_and_timeouts[][2] = { { 15, 17 }, { 16, 18 }, { 17, 18 },
							  { 18, 19 }, { 20, 20 }, { 31, 31 } };

	for (size_t i = 0; i < ARRAY_SIZE(delays_and_timeouts); i++) {
		take_request(RDMA_PS_TCP);
		assert_int_equal(host_accept(server, passive, SERVER_QPN), 0);
		PASS_CHANGED(server, CM_REP, ack_delay, delays_and_timeouts[i][0]);
		assert_int_equal(attributes(client, active, IBV_QPS_RTS).timeout,
				 delays_and_timeouts[i][1]);
	}
}

TEST(both_ends_take_the_hop_limit_from_their_route)
{
	struct cm_message message;

	establish();
	assert_int_equal(cm_decode(request.mad, &message), 0);
	assert_int_equal(message.hop_limit, ROUTE_HOP_LIMIT);
	assert_int_equal(attributes(client, active, IBV_QPS_RTR).ah_attr.grh.hop_limit,
			 ROUTE_HOP_LIMIT);
	assert_int_equal(attributes(server, passive, IBV_QPS_RTR).ah_attr.grh.hop_limit,
			 ROUTE_HOP_LIMIT);
}

TEST(a_request_is_recorded_beside_its_listener)
{
	const struct cm_id_record *records;

	take_request(RDMA_PS_TCP);
	records = server->reply.records;
	assert_int_equal(server->reply.record_count, 2);
	assert_true(records[0].handle == passive && records[0].has_device && !records[0].uid);
	assert_true(records[1].events_reported == 1 && !records[1].has_device);
	assert_int_equal(host_write_event(server, passive, EVENT_USER, 0, 0), -EINVAL);
	assert_int_equal(host_accept(server, passive, SERVER_QPN), 0);
	assert_true(records[0].handle == passive && records[0].uid == UID(passive));
}

TEST(a_qp_that_asks_again_ends_its_stale_connection)
{
	establish();
	host_connect(client, RDMA_PS_TCP, SERVER, CLIENT_QPN);
	pass(client, CM_REQ);
	assert_null(host_event(server));
	intercept(server, CM_DREQ);
	pass(server, CM_REJ);
	expect_event(client, EVENT_REJECTED, REJECT_STALE_CONNECTION);
}

TEST(time_wait_keeps_old_requests_out_and_then_frees_the_qp)
{
	establish();
	disconnect(client, active);
	pass(client, CM_DREQ);
	expect_event(server, EVENT_DISCONNECTED, 0);
	disconnect(server, passive);
	pass(server, CM_DREP);
	expect_event(client, EVENT_DISCONNECTED, 0);
	deliver(client, &request);
	pass(server, CM_REJ);
	assert_null(host_event(server));
	host_advance(server, SECOND);
	expect_event(server, EVENT_TIMEWAIT_EXIT, 0);
	host_connect(client, RDMA_PS_TCP, SERVER, CLIENT_QPN);
	pass(client, CM_REQ);
	expect_event(server, EVENT_CONNECT_REQUEST, 0);
}

TEST(an_unanswered_disconnect_still_ends)
{
	establish();
	disconnect(client, active);
	host_advance(client, GIVE_UP_TIME + SECOND);
	expect_event(client, EVENT_DISCONNECTED, -ETIMEDOUT);
	expect_event(client, EVENT_TIMEWAIT_EXIT, 0);
}

TEST(a_third_host_cannot_disconnect)
{
	struct sent_mad sent;

	establish();
	disconnect(client, active);
	sent = intercept(client, CM_DREQ);
	sent.flow.sgid = gid_of("10.0.0.3");
	deliver(client, &sent);
	assert_null(host_event(server));
}

/* Delivers the request again, as from another identifier and QP. */
static bool deliver_variant(uint32_t number)
{
	struct sent_mad sent = request;

	mad_put_bits(sent.mad + MAD_HEADER_SIZE, 0, 32, number);
	mad_put_bits(sent.mad + MAD_HEADER_SIZE, 32 * 8, 24, 0x10000 + number);
	return deliver(client, &sent);
}

TEST(a_flood_fills_only_the_backlog)
{
	uint32_t taken = 0;

	take_request(RDMA_PS_TCP);
	for (uint32_t i = 1; i <= 10000; i++)
		taken += deliver_variant(i);
	assert_int_equal(taken, 4);
	assert_int_equal(server->cm.id_count, 2 + 4);
	expect_event(server, EVENT_CONNECT_REQUEST, 0);
	assert_true(deliver_variant(10000));
}

TEST(a_flood_that_the_program_refuses_takes_bounded_memory)
{
	take_request(RDMA_PS_TCP);
	for (uint32_t i = 1; i <= MAX_CM_IDS / 3; i++) {
		assert_true(deliver_variant(i));
		CALL(server, DESTROY_ID, destroy_id,
		     .id = expect_event(server, EVENT_CONNECT_REQUEST, 0).id);
	}
	assert_in_range(server->cm.id_count, 2, 2 + MAX_CM_IDS / 4);
	host_advance(server, GIVE_UP_TIME);
	assert_int_equal(server->cm.id_count, 2);
}

TEST(a_rule_that_rejects_a_reply_tells_both_ends)
{
	take_request(RDMA_PS_TCP);
	client->faults[STEP_REPLY] = CONNECTION_REJECT;
	assert_int_equal(host_accept(server, passive, SERVER_QPN), 0);
	pass(server, CM_REP);
	expect_event(client, EVENT_REJECTED, REJECT_CONSUMER);
	pass(client, CM_REJ);
	expect_event(server, EVENT_REJECTED, REJECT_CONSUMER);
}

TEST(silence_lasts_through_the_retries_and_spares_the_next_connection)
{
	start_request(RDMA_PS_TCP);
	server->faults[STEP_REQUEST] = CONNECTION_SILENCE;
	server->steps = 0;
	host_advance(client, GIVE_UP_TIME);
	while (client->waiting) {
		request = intercept(client, CM_REQ);
		assert_false(deliver(client, &request));
	}
	assert_int_equal(server->steps, 1);
	assert_null(host_event(server));
	expect_event(client, EVENT_UNREACHABLE, -ETIMEDOUT);
	host_connect(client, RDMA_PS_TCP, SERVER, CLIENT_QPN);
	pass(client, CM_REQ);
	expect_event(server, EVENT_CONNECT_REQUEST, 0);
}

TEST(silence_at_the_reply_leaves_both_ends_unreachable)
{
	take_request(RDMA_PS_TCP);
	client->faults[STEP_REPLY] = CONNECTION_SILENCE;
	assert_int_equal(host_accept(server, passive, SERVER_QPN), 0);
	host_advance(server, GIVE_UP_TIME);
	while (server->waiting) {
		struct sent_mad reply = intercept(server, CM_REP);

		assert_false(deliver(server, &reply));
	}
	host_advance(client, GIVE_UP_TIME);
	expect_event(client, EVENT_UNREACHABLE, -ETIMEDOUT);
	expect_event(server, EVENT_UNREACHABLE, -ETIMEDOUT);
}

TEST(a_rule_disconnects_what_has_just_been_established)
{
	reach_rtu();
	server->faults[STEP_READY] = CONNECTION_DISCONNECT;
	pass(client, CM_RTU);
	expect_event(server, EVENT_ESTABLISHED, 0);
	pass(server, CM_DREQ);
	expect_event(client, EVENT_DISCONNECTED, 0);
	disconnect(client, active);
	pass(client, CM_DREP);
	expect_event(server, EVENT_DISCONNECTED, 0);
}

RUN_TESTS(CASE(both_qps_get_matching_attributes),
	  CASE(a_silent_host_is_unreachable_after_fifteen_retries),
	  CASE(an_mra_gives_a_slow_server_a_minute), CASE(further_mras_give_no_more_time),
	  CASE(a_lost_rtu_is_repeated), CASE(a_disconnect_stands_for_a_lost_rtu),
	  CASE(a_lost_refusal_is_repeated_even_after_its_identifier_is_destroyed),
	  CASE(a_lost_datagram_reply_is_repeated),
	  CASE(a_request_that_is_given_up_cannot_be_accepted),
	  CASE(a_path_mtu_above_the_ports_is_accepted), CASE(an_undefined_path_mtu_is_refused),
	  CASE(both_ends_get_linuxs_ack_timeout),
	  CASE(a_slow_responders_ack_delay_lengthens_the_timeout),
	  CASE(both_ends_take_the_hop_limit_from_their_route),
	  CASE(a_request_is_recorded_beside_its_listener),
	  CASE(a_qp_that_asks_again_ends_its_stale_connection),
	  CASE(time_wait_keeps_old_requests_out_and_then_frees_the_qp),
	  CASE(an_unanswered_disconnect_still_ends), CASE(a_third_host_cannot_disconnect),
	  CASE(a_flood_fills_only_the_backlog),
	  CASE(a_flood_that_the_program_refuses_takes_bounded_memory),
	  CASE(a_rule_that_rejects_a_reply_tells_both_ends),
	  CASE(silence_lasts_through_the_retries_and_spares_the_next_connection),
	  CASE(silence_at_the_reply_leaves_both_ends_unreachable),
	  CASE(a_rule_disconnects_what_has_just_been_established))
