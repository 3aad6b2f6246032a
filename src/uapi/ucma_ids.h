/* The library's records of one rdma_cm channel's identifiers. The caller serialises access. */
#pragma once

#include "base/list.h"
#include "mgmt/cm_abi.h"

struct ucma_id {
	struct cm_id_record record;
	struct list node; /* in `on_device` */
};

struct ucma_ids {
	void *by_handle; /* a tsearch() tree */
	/* Those that are owed DEVICE_REMOVAL, in the order in which they got their device. */
	struct list on_device;
};

void ucma_ids_init(struct ucma_ids *ids);
void ucma_ids_free(struct ucma_ids *ids);
struct ucma_id *ucma_ids_find(const struct ucma_ids *ids, uint32_t handle);
/* Adds the record, or replaces the one with its handle. */
void ucma_ids_update(struct ucma_ids *ids, const struct cm_id_record *record);
void ucma_ids_forget(struct ucma_ids *ids, uint32_t handle);
