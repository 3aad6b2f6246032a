/* UD: the routing header, Q_Keys, address handles and lengths. */
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include "rig.h"

#define TRAFFIC_CLASS 0x68
/* Linux replaces the program's hop limit by the route's. */
#define GIVEN_HOP_LIMIT 33
#define HOP_LIMIT 64
/* UDP header, BTH, DETH, payload and ICRC. */
#define UDP_BYTES (8 + 12 + 8 + SMALL + 4)

static bool on_ipv4(void)
{
	return IN6_IS_ADDR_V4MAPPED((struct in6_addr *)&the_adapter()->gid);
}

static void check_ipv4_header(const struct iphdr *header)
{
	CHECK_EQ(header->version, 4);
	CHECK_EQ(header->ihl, 5);
	CHECK_EQ(header->tos & ~3, TRAFFIC_CLASS);
	CHECK_EQ(ntohs(header->tot_len), sizeof(*header) + UDP_BYTES);
	CHECK_EQ(header->ttl, HOP_LIMIT);
	CHECK_EQ(header->protocol, IPPROTO_UDP);
	bytes_check(&header->saddr, the_adapter()->gid.raw + 12, 4);
	bytes_check(&header->daddr, the_adapter()->gid.raw + 12, 4);
}

static void check_ipv6_header(const struct ip6_hdr *header)
{
	CHECK_EQ(ntohl(header->ip6_flow) >> 20 & ~3, 6 << 8 | TRAFFIC_CLASS);
	CHECK_EQ(ntohs(header->ip6_plen), UDP_BYTES);
	CHECK_EQ(header->ip6_nxt, IPPROTO_UDP);
	CHECK_EQ(header->ip6_hlim, HOP_LIMIT);
	bytes_check(&header->ip6_src, &the_adapter()->gid, 16);
	bytes_check(&header->ip6_dst, &the_adapter()->gid, 16);
}

static struct ibv_wc send_datagram(struct rig *rig)
{
	rig_receive(rig, 0, PAGE);
	rig_post(rig, IBV_WR_SEND, 0, SMALL);
	SUCCESS(rig->a->send_cq);
	return SUCCESS(rig->b->recv_cq);
}

CASE(grh_holds_the_ip_header)
{
	struct ibv_ah_attr route = adapter_route(the_adapter(), the_adapter()->gid);
	struct rig rig = rig_of(IBV_QPT_UD);
	struct ibv_wc wc;

	route.grh.traffic_class = TRAFFIC_CLASS;
	route.grh.hop_limit = GIVEN_HOP_LIMIT;
	rig.a->ah = NOT_NULL(ibv_create_ah(the_pd(), &route));
	wc = send_datagram(&rig);
	CHECK(wc.wc_flags & IBV_WC_GRH);
	CHECK_EQ(wc.byte_len, GRH_BYTES + SMALL);
	CHECK_EQ(wc.src_qp, rig.a->qp->qp_num);
	if (on_ipv4())
		check_ipv4_header((void *)region_at(rig.remote, GRH_BYTES - sizeof(struct iphdr)));
	else
		check_ipv6_header(rig.remote->addr);
}

/* Adapters put it in the low bits of the service level, and UCX looks for it there. */
CASE(ud_completion_tells_the_ip_version)
{
	struct rig rig = rig_of(IBV_QPT_UD);

	CHECK_EQ(send_datagram(&rig).sl & 7, on_ipv4() ? 2 : 1);
}

CASE(reply_address_comes_from_the_completion)
{
	struct rig rig = rig_of(IBV_QPT_UD), back = { rig.b, rig.a, rig.remote, rig.local };
	struct ibv_wc wc = send_datagram(&rig);

	rig.b->ah = NOT_NULL(ibv_create_ah_from_wc(the_pd(), &wc, rig.remote->addr, ADAPTER_PORT));
	rig_exchange(&back);
}

static void send_with_qkey(struct rig *rig, uint32_t qkey)
{
	struct ibv_send_wr wr = work_request(rig->a, IBV_WR_SEND, NULL);

	wr.wr.ud.remote_qkey = qkey;
	CHECK_OK(work_post(rig->a, &wr));
	SUCCESS(rig->a->send_cq);
}

CASE(wrong_qkey_is_dropped_and_counted)
{
	struct rig rig = rig_of(IBV_QPT_UD);
	struct ibv_port_attr before, after;

	CHECK_OK(ibv_query_port(the_context(), ADAPTER_PORT, &before));
	rig_receive(&rig, 1, PAGE);
	rig_receive(&rig, 2, PAGE);
	send_with_qkey(&rig, ENDPOINT_QKEY + 1);
	send_with_qkey(&rig, ENDPOINT_QKEY);
	CHECK_EQ(SUCCESS(rig.b->recv_cq).wr_id, 1);
	CHECK(cq_stays_empty(rig.b->recv_cq));
	CHECK_OK(ibv_query_port(the_context(), ADAPTER_PORT, &after));
	CHECK_EQ(after.qkey_viol_cntr, before.qkey_viol_cntr + 1);
}

CASE(qkey_with_the_high_bit_means_the_qps_own)
{
	struct rig rig = rig_of(IBV_QPT_UD);

	rig_receive(&rig, 1, PAGE);
	send_with_qkey(&rig, 0x80000000);
	CHECK_EQ(SUCCESS(rig.b->recv_cq).wr_id, 1);
}

CASE(datagram_without_a_receive_is_dropped)
{
	struct rig rig = rig_of(IBV_QPT_UD);

	send_with_qkey(&rig, ENDPOINT_QKEY);
	CHECK(cq_stays_empty(rig.b->recv_cq));
	rig_exchange(&rig);
}

CASE(datagram_longer_than_its_receive)
{
	struct rig rig = rig_of(IBV_QPT_UD);

	memset(rig.local->addr, 0xee, SMALL);
	rig_receive(&rig, 0, GRH_BYTES + SMALL - 1);
	rig_post(&rig, IBV_WR_SEND, 0, SMALL);
	SUCCESS(rig.a->send_cq);
	COMPLETION(rig.b->recv_cq, IBV_WC_LOC_LEN_ERR);
	filler_check(region_at(rig.remote, GRH_BYTES + SMALL - 1), SMALL, 0);
}

CASE(datagram_over_the_mtu_is_a_length_error)
{
	struct rig rig = rig_of(IBV_QPT_UD);

	rig_receive(&rig, 0, RIG_BYTES);
	rig_post(&rig, IBV_WR_SEND, 0, adapter_mtu_bytes(the_adapter()) + 1);
	COMPLETION(rig.a->send_cq, IBV_WC_LOC_LEN_ERR);
	CHECK(cq_stays_empty(rig.b->recv_cq));
}

CASE(ah_without_grh_is_refused)
{
	struct ibv_ah_attr route = { .dlid = 1, .port_num = ADAPTER_PORT };

	CHECK_REFUSED(ibv_create_ah(the_pd(), &route), EINVAL);
}
