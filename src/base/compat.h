/*
 * What the oldest supported headers lack: Linux 5.10, glibc 2.31 and rdma-core 33. The numbers are
 * fixed by those interfaces. Enumerators cannot be tested for here, so CMake sets the HAVE_ macros.
 */
#pragma once

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <rdma/rdma_netlink.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef IPV6_FLOWINFO
#define IPV6_FLOWINFO 11
#define IPV6_FLOWLABEL_MGR 32
#define IPV6_FLOWINFO_SEND 33
#endif

#ifndef HAVE_IBV_WR_ATOMIC_WRITE /* nor has struct ibv_qp_ex a wr_atomic_write */
#define IBV_WR_ATOMIC_WRITE ((enum ibv_wr_opcode)15)
#define IBV_WC_ATOMIC_WRITE ((enum ibv_wc_opcode)9)
#define IBV_QP_EX_WITH_ATOMIC_WRITE (1 << 12)
#endif

/* FLUSH came with rdma-core 45. */
#define IBV_WR_FLUSH ((enum ibv_wr_opcode)14)
#define IBV_WC_FLUSH ((enum ibv_wc_opcode)8)
#define IBV_QP_EX_WITH_FLUSH (1 << 11)
#define IBV_ACCESS_FLUSH_GLOBAL (1 << 8)
#define IBV_ACCESS_FLUSH_PERSISTENT (1 << 9)

#ifndef HAVE_RDMA_NLDEV_CMD_RES_SRQ_GET
#define RDMA_NLDEV_CMD_RES_CTX_GET (RDMA_NLDEV_CMD_RES_MR_GET_RAW + 1)
#define RDMA_NLDEV_CMD_RES_SRQ_GET (RDMA_NLDEV_CMD_RES_MR_GET_RAW + 2)
#define RDMA_NLDEV_ATTR_RES_CTX (RDMA_NLDEV_ATTR_RES_RAW + 1)
#define RDMA_NLDEV_ATTR_RES_CTX_ENTRY (RDMA_NLDEV_ATTR_RES_RAW + 2)
#define RDMA_NLDEV_ATTR_RES_SRQ (RDMA_NLDEV_ATTR_RES_RAW + 3)
#define RDMA_NLDEV_ATTR_RES_SRQ_ENTRY (RDMA_NLDEV_ATTR_RES_RAW + 4)
#define RDMA_NLDEV_ATTR_RES_SRQN (RDMA_NLDEV_ATTR_RES_RAW + 5)
#define RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK (RDMA_NLDEV_ATTR_RES_RAW + 8)
#endif

#ifndef HAVE_RDMA_NLDEV_CMD_STAT_GET_STATUS
#define RDMA_NLDEV_CMD_STAT_GET_STATUS (RDMA_NLDEV_CMD_RES_MR_GET_RAW + 3)
#define RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX (RDMA_NLDEV_ATTR_RES_RAW + 9)
#define RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC (RDMA_NLDEV_ATTR_RES_RAW + 10)
#define RDMA_NLDEV_ATTR_MAX (RDMA_NLDEV_ATTR_RES_RAW + 11)
#endif
