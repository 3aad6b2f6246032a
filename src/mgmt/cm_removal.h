/* What becomes of identifiers when their device is unplugged, or their host loses power. */
#pragma once

#include "mgmt/cm.h"

/* Raises DEVICE_REMOVAL for the device's identifiers, and ends their connections. */
void cm_remove_device(struct cm *cm, unsigned int device);
/* Frees the host's destroyed identifiers, so that none of them says anything more to its peer. */
void cm_forget_host(struct cm *cm, unsigned int host);
