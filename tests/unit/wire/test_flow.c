#include "support/flows.h"
#include "support/unit.h"

TEST(source_ports_are_those_of_libibverbs)
{
	for (uint32_t label = 0; label <= FLOW_LABEL_MASK; label += 7)
		assert_int_equal(flow_label_to_port(label), ibv_flow_label_to_udp_sport(label));
}

TEST(both_ends_derive_the_same_label)
{
	assert_int_equal(flow_label_from_qpns(0x11, 0x12), 0x132);
	assert_int_equal(flow_label_from_qpns(0x4000, 0x8001), 0x4200);
	assert_int_equal(flow_label_from_qpns(0xabcdef, 0x123456),
			 flow_label_from_qpns(0x123456, 0xabcdef));
	assert_int_equal(flow_label_from_ports(50000, 7174), (50000 * 31 + 7174) & FLOW_LABEL_MASK);
}

TEST(an_ipv4_header_takes_the_end_of_the_grh)
{
	uint8_t grh[GRH_SIZE], headers[MAX_FLOW_HEADER_SIZE];

	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct flow flow = sample_flow(ipv6);
		uint32_t size = flow_encode(&flow, 100, 0, headers) - UDP_HEADER_SIZE;

		flow_encode_grh(&flow, 100, grh);
		assert_memory_equal(grh + GRH_SIZE - size, headers, size);
	}
}

TEST(gids_are_classified_and_survive_text_and_socket_addresses)
{
	static const struct {
		const char *text;
		bool ipv4, multicast, loopback, link_local, wildcard;
	} rows[] = {
		{ "192.0.2.1", .ipv4 = true },
		{ "127.8.0.1", .ipv4 = true, .loopback = true },
		{ "239.1.1.1", .ipv4 = true, .multicast = true },
		{ "0.0.0.0", .ipv4 = true, .wildcard = true },
		{ "2001:db8::1", .ipv4 = false },
		{ "::1", .loopback = true },
		{ "ff0e::1", .multicast = true },
		{ "fe80::1", .link_local = true },
		{ "::", .wildcard = true },
	};

	for_each_row(row, rows)
	{
		union ibv_gid gid = gid_of(row->text), back;
		struct gid_text text = gid_format(&gid);
		union ip_address address;

		assert_string_equal(text.text, row->text);
		assert_int_equal(gid_is_ipv4(&gid), row->ipv4);
		assert_int_equal(gid_is_multicast(&gid), row->multicast);
		assert_int_equal(gid_is_loopback(&gid), row->loopback);
		assert_int_equal(gid_is_link_local(&gid), row->link_local);
		assert_int_equal(gid_is_wildcard(&gid), row->wildcard);
		gid_to_sockaddr(&gid, 7174, &address);
		back = gid_from_sockaddr(&address);
		assert_true(gid_equal(&gid, &back));
		assert_int_equal(sockaddr_port(&address), 7174);
	}
}

RUN_TESTS(CASE(source_ports_are_those_of_libibverbs), CASE(both_ends_derive_the_same_label),
	  CASE(an_ipv4_header_takes_the_end_of_the_grh),
	  CASE(gids_are_classified_and_survive_text_and_socket_addresses))
