/* What the device says about itself, through verbs and through sysfs. */
#include <endian.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "rig.h"

/* The file's one line, valid until the next call. */
__attribute__((format(printf, 1, 2))) static const char *sysfs(const char *format, ...)
{
	static char line[128];
	char name[128], path[256];
	va_list args;
	FILE *file;

	va_start(args, format);
	vsnprintf(name, sizeof(name), format, args);
	va_end(args);
	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/%s",
		 ibv_get_device_name(the_context()->device), name);
	check_context("%s", path);
	file = NOT_NULL(fopen(path, "r"));
	NOT_NULL(fgets(line, sizeof(line), file));
	fclose(file);
	line[strcspn(line, "\n")] = 0;
	return line;
}

static long port_number(const char *name)
{
	return strtol(sysfs("ports/1/%s", name), NULL, 0);
}

/* GUIDs and GIDs are shown as groups of four hexadecimal digits. */
static void check_groups(const char *text, const void *value, size_t length)
{
	const uint8_t *bytes = value;
	char expected[48], *end = expected;

	for (size_t i = 0; i < length; i += 2)
		end += sprintf(end, "%s%02x%02x", i ? ":" : "", bytes[i], bytes[i + 1]);
	if (strcmp(text, expected))
		FAIL("sysfs has %s and verbs %s", text, expected);
}

static struct ibv_port_attr the_port(void)
{
	struct ibv_port_attr port;

	CHECK_OK(ibv_query_port(the_context(), ADAPTER_PORT, &port));
	return port;
}

CASE(sysfs_agrees_on_the_device)
{
	struct ibv_device_attr attr = the_limits();

	CHECK(attr.node_guid && attr.node_guid == ibv_get_device_guid(the_context()->device));
	check_groups(sysfs("node_guid"), &attr.node_guid, 8);
	check_groups(sysfs("sys_image_guid"), &attr.sys_image_guid, 8);
	CHECK_EQ(atoi(sysfs("node_type")), the_context()->device->node_type);
	CHECK_EQ(attr.phys_port_cnt, 1);
	CHECK(!strcmp(sysfs("fw_ver"), attr.fw_ver));
}

static double gigabits(const struct ibv_port_attr *port)
{
	static const double lanes[] = { 1, 4, 8, 12, 2 };
	static const double lane_rates[] = { 2.5, 5, 10, 10, 14, 25, 50, 100 };

	CHECK(port->active_width && port->active_width <= 16 && port->active_speed);
	return lanes[ffs(port->active_width) - 1] * lane_rates[ffs(port->active_speed) - 1];
}

CASE(sysfs_agrees_on_the_port)
{
	struct ibv_port_attr port = the_port();
	__be16 pkey;

	CHECK_EQ(port.state, IBV_PORT_ACTIVE);
	CHECK_EQ(port.link_layer, IBV_LINK_LAYER_ETHERNET);
	CHECK(port.active_mtu <= port.max_mtu);
	CHECK(!strcmp(sysfs("ports/1/link_layer"), "Ethernet"));
	CHECK_EQ(port_number("state"), port.state);
	CHECK_EQ(port_number("phys_state"), port.phys_state);
	CHECK_EQ(port_number("lid"), port.lid);
	CHECK_EQ(port_number("lid_mask_count"), port.lmc);
	CHECK_EQ(port_number("sm_lid"), port.sm_lid);
	CHECK_EQ(port_number("sm_sl"), port.sm_sl);
	CHECK_EQ(port_number("cap_mask"), port.port_cap_flags);
	CHECK(atof(sysfs("ports/1/rate")) == gigabits(&port));
	CHECK_OK(ibv_query_pkey(the_context(), ADAPTER_PORT, 0, &pkey));
	CHECK_EQ(be16toh(pkey), 0xffff);
	CHECK_EQ(port_number("pkeys/0"), 0xffff);
}

CASE(sysfs_agrees_on_the_gids)
{
	struct ibv_gid_entry entries[64];
	ssize_t count = ibv_query_gid_table(the_context(), entries, ARRAY_SIZE(entries), 0);

	CHECK(count > 0 && count <= the_port().gid_tbl_len);
	for (struct ibv_gid_entry *entry = entries; entry < entries + count; entry++) {
		unsigned int index = entry->gid_index;

		check_groups(sysfs("ports/1/gids/%u", index), &entry->gid, sizeof(entry->gid));
		CHECK_EQ(entry->gid_type, IBV_GID_TYPE_ROCE_V2);
		CHECK(!strcmp(sysfs("ports/1/gid_attrs/types/%u", index), "RoCE v2"));
		CHECK(entry->ndev_ifindex);
		CHECK_EQ(if_nametoindex(sysfs("ports/1/gid_attrs/ndevs/%u", index)),
			 entry->ndev_ifindex);
	}
}

CASE(device_offers_what_large_programs_need)
{
	unsigned int flags = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
			     IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_RC_RNR_NAK_GEN;
	struct ibv_device_attr attr = the_limits();

	CHECK_EQ(attr.device_cap_flags & flags, flags);
	/* UCX uses atomics at this level alone. */
	CHECK_EQ(attr.atomic_cap, IBV_ATOMIC_HCA);
	CHECK_EQ(the_port().max_msg_sz, 1ull << 31);
	CHECK(attr.max_qp >= 1 << 16 && attr.max_mr >= 1 << 18 && attr.max_cqe >= 1 << 20);
	CHECK(attr.vendor_id && attr.vendor_id != 0xffffff);
	CHECK(plain_cq(1 << 20)->cqe >= 1 << 20);
}

CASE(unknown_port_is_refused)
{
	struct ibv_port_attr port;

	CHECK_EQ(ibv_query_port(the_context(), 0, &port), EINVAL);
	CHECK_EQ(ibv_query_port(the_context(), 2, &port), EINVAL);
}

CASE(raw_qps_flows_tag_matching_and_importing_are_refused)
{
	struct ibv_qp_init_attr raw = plain_qp_attr(IBV_QPT_RAW_PACKET);
	struct ibv_srq_init_attr_ex matching = { .attr = { .max_wr = 1, .max_sge = 1 },
						 .comp_mask = IBV_SRQ_INIT_ATTR_TYPE |
							      IBV_SRQ_INIT_ATTR_PD |
							      IBV_SRQ_INIT_ATTR_CQ |
							      IBV_SRQ_INIT_ATTR_TM,
						 .srq_type = IBV_SRQT_TM,
						 .pd = the_pd(),
						 .cq = raw.send_cq,
						 .tm_cap = { 1, 1 } };
	struct ibv_flow_attr flow = { .size = sizeof(flow), .port = ADAPTER_PORT };
	struct rig rig = rig_of(IBV_QPT_UD);

	CHECK_REFUSED(ibv_create_qp(the_pd(), &raw), EOPNOTSUPP);
	CHECK_REFUSED(ibv_create_flow(rig.a->qp, &flow), EOPNOTSUPP);
	CHECK_REFUSED(ibv_create_srq_ex(the_context(), &matching), EOPNOTSUPP);
	CHECK_REFUSED(ibv_import_pd(the_context(), the_pd()->handle), EOPNOTSUPP);
	CHECK_REFUSED(ibv_import_mr(the_pd(), rig.local->handle), EOPNOTSUPP);
	CHECK_REFUSED(ibv_import_dm(the_context(), 1), EOPNOTSUPP);
}
