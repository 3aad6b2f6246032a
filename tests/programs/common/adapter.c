#include "adapter.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "check.h"

static struct ibv_context *open_named(const char *name)
{
	struct ibv_device **list = NOT_NULL(ibv_get_device_list(NULL));
	struct ibv_device **device = list;
	struct ibv_context *context;

	while (*device && name && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!*device)
		FAIL("found no device %s", name ? name : "at all");
	context = NOT_NULL(ibv_open_device(*device));
	ibv_free_device_list(list);
	return context;
}

struct adapter *adapter_open(const char *name, int gid_index)
{
	struct adapter *adapter = NOT_NULL(calloc(1, sizeof(*adapter)));
	struct ibv_port_attr port;

	adapter->context = open_named(name);
	adapter->pd = NOT_NULL(ibv_alloc_pd(adapter->context));
	adapter->gid_index = gid_index;
	CHECK_OK(ibv_query_gid(adapter->context, ADAPTER_PORT, gid_index, &adapter->gid));
	CHECK_OK(ibv_query_port(adapter->context, ADAPTER_PORT, &port));
	adapter->mtu = port.active_mtu;
	return adapter;
}

void adapter_close(struct adapter *adapter)
{
	CHECK_OK(ibv_dealloc_pd(adapter->pd));
	CHECK_OK(ibv_close_device(adapter->context));
	free(adapter);
}

size_t adapter_mtu_bytes(const struct adapter *adapter)
{
	return 128u << adapter->mtu;
}

struct ibv_ah_attr adapter_route(const struct adapter *adapter, union ibv_gid destination)
{
	return (struct ibv_ah_attr){
		.is_global = 1,
		.port_num = ADAPTER_PORT,
		.grh = { .dgid = destination, .sgid_index = adapter->gid_index, .hop_limit = 64 },
	};
}

void *pages_map(size_t length)
{
	void *pages =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	return pages;
}

struct ibv_mr *region_create(struct ibv_pd *pd, size_t length, int access)
{
	return NOT_NULL(ibv_reg_mr(pd, pages_map(length), length, access));
}

void region_destroy(struct ibv_mr *mr)
{
	void *pages = mr->addr;
	size_t length = mr->length;

	CHECK_OK(ibv_dereg_mr(mr));
	CHECK_OK(munmap(pages, length));
}

uint8_t *region_at(const struct ibv_mr *mr, size_t offset)
{
	return (uint8_t *)mr->addr + offset;
}

struct ibv_sge region_sge(const struct ibv_mr *mr, size_t offset, size_t length)
{
	return (struct ibv_sge){ (uintptr_t)region_at(mr, offset), length, mr->lkey };
}
