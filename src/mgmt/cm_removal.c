#include "mgmt/cm_removal.h"

#include "mgmt/cm_connect.h"
#include "mgmt/cm_id.h"

/* Linux's ucma destroys the kernel's identifier, and keeps only its handle for the program. */
static void remove_id(struct cm *cm, struct cm_id *id)
{
	cm_raise(cm, id, EVENT_DEVICE_REMOVAL, 0);
	cm_abandon(cm, id);
	list_remove(&id->by_port);
	id->removed = true;
	cm_id_set_device(cm, id, -1);
	cm_id_close(cm, id);
}

void cm_remove_device(struct cm *cm, unsigned int device)
{
	list_for_each(id, &cm->on_devices, struct cm_id, on_device) {
		uint32_t handle = id->handle;

		if (id->device != (int)device)
			continue;
		if (id->parent) { /* a request that the program has not read */
			id->parent->backlog++;
			cm_id_destroy(cm, id);
		}
		if (cm->ids[handle])
			remove_id(cm, cm->ids[handle]);
	}
}

void cm_forget_host(struct cm *cm, unsigned int host)
{
	for (uint32_t handle = 0; handle < cm->handles_used; handle++) {
		struct cm_id *id = cm->ids[handle];

		if (id && id->host == host && !id->channel)
			cm_id_close(cm, id);
	}
}
