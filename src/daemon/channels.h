/* A client's rdma_cm descriptors. */
#pragma once

#include "daemon/call.h"
#include "mgmt/cm.h"

struct channels {
	struct cm *cm;
	struct state *state;
	struct list open;
};

void channels_init(struct channels *channels, struct cm *cm, struct state *state);
int channels_serve_open(struct channels *channels, struct call *call);
int channels_serve_close(struct channels *channels, struct call *call);
int channels_serve_command(struct channels *channels, struct call *call);
/* Once the devices are removed, it first hands each channel over to its program. */
void channels_close_all(struct channels *channels);
/* For struct cm_ops. */
void channel_set_readable(struct cm_channel *channel, bool readable);
