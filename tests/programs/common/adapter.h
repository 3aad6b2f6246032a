/* An open device with a protection domain, and memory registered there. */
#ifndef TESTS_ADAPTER_H
#define TESTS_ADAPTER_H

#include <infiniband/verbs.h>

#define ADAPTER_PORT 1
#define ACCESS_REMOTE (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define ACCESS_ALL (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE | IBV_ACCESS_MW_BIND)

struct adapter {
	struct ibv_context *context;
	struct ibv_pd *pd;
	int gid_index;
	union ibv_gid gid;
	enum ibv_mtu mtu;
};

/* A NULL name takes the first device. */
struct adapter *adapter_open(const char *name, int gid_index);
void adapter_close(struct adapter *adapter);
size_t adapter_mtu_bytes(const struct adapter *adapter);
struct ibv_ah_attr adapter_route(const struct adapter *adapter, union ibv_gid destination);

/* Fresh, zeroed pages. */
void *pages_map(size_t length);
/* Registers fresh pages; they are at mr->addr. */
struct ibv_mr *region_create(struct ibv_pd *pd, size_t length, int access);
void region_destroy(struct ibv_mr *mr);
uint8_t *region_at(const struct ibv_mr *mr, size_t offset);
struct ibv_sge region_sge(const struct ibv_mr *mr, size_t offset, size_t length);

#endif
