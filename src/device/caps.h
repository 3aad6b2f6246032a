/* What every device is and can do. Verbs, sysfs and netlink all answer from here. */
#pragma once

#include <infiniband/verbs.h>

#include "base/util.h"

#define VENDOR_ID 0x027572 /* a locally administered OUI: 02, then "ur" */
#define VENDOR_PART_ID 1
#define HARDWARE_VERSION 1
#define PORT_NUMBER 1
#define PORT_CAP_FLAGS (IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS)
#define DEVICE_CAP_FLAGS                                                                        \
	(IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR | IBV_DEVICE_CURR_QP_STATE_MOD |   \
	 IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN | \
	 IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_MGT_EXTENSIONS |        \
	 IBV_DEVICE_MEM_WINDOW_TYPE_2B)

#define MAX_HOSTS 64
#define MAX_HOST_DEVICES 8
#define MAX_DEVICES 128 /* of all hosts together */
#define MAX_MEMBERS 8
#define GID_TABLE_SIZE 64
#define MAX_QUEUE_DEPTH 32767
#define MAX_CQE ((1 << 22) - 1)
#define COMPLETION_VECTORS 8
#define MAX_SGE 32
#define MAX_INLINE_DATA 1024
#define MAX_RD_ATOMIC 128
#define MAX_MESSAGE_SIZE (1UL << 31)
#define MAX_RATE_LIMIT 100000000 /* kb/s */
#define MAX_MULTICAST_GROUPS 256
#define MAX_MULTICAST_QPS 64 /* of one group */
/* A peer in software can be off its processor for a while, so no ACK timeout is under 17 ms. */
#define MIN_ACK_TIMEOUT 12

/* A QP number is a lane's number and an index within it. See docs/architecture.md. */
#define QPN_INDEX_BITS 14
#define LANE_QPS (1 << QPN_INDEX_BITS)
#define MAX_LANES 1023 /* the last would hold the multicast QP number */
#define DAEMON_LANE 0
#define MAX_PROCESSES 1024

/* The character devices' numbers, as on Linux. */
#define INFINIBAND_MAJOR 231
#define UMAD_MINOR_BASE 0
#define UVERBS_MINOR_BASE 192
#define MISC_MAJOR 10
#define RDMA_CM_MINOR 260
#define RXE_ABI_VERSION 2
#define UVERBS_ABI_VERSION 6
#define UMAD_ABI_VERSION 5
#define RDMA_CM_ABI_VERSION 4

static inline uint32_t qpn_lane(uint32_t qpn)
{
	return qpn >> QPN_INDEX_BITS;
}

static inline uint32_t qpn_index(uint32_t qpn)
{
	return qpn & (LANE_QPS - 1);
}
