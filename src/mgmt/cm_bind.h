/* Local addresses, ports and listeners. */
#pragma once

#include "mgmt/cm.h"

int cm_bind(struct cm *cm, struct cm_id *id, const union ip_address *address);
int cm_listen(struct cm *cm, struct cm_id *id, uint32_t backlog);
struct cm_id *cm_find_listener(struct cm *cm, unsigned int host, uint16_t port_space,
			       const union ip_address *address);
/* At any address, in any port space, and with NO_HOST on any host. */
bool cm_has_listener(struct cm *cm, unsigned int host, uint16_t port);
/* Whether an identifier has the GID at either end. */
bool cm_uses_gid(struct cm *cm, const union ibv_gid *gid);
/* Returns the device that has this address of the host, and gives the GID that stands for it. */
int cm_find_local(struct cm *cm, unsigned int host, const union ibv_gid *address,
		  union ibv_gid *gid);
/* Returns the host's first device that is plugged in, or -ENODEV. */
int cm_first_device(const struct cm *cm, unsigned int host);
