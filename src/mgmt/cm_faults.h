/* Where fault rules act on the steps of a connection. */
#pragma once

#include "mgmt/cm.h"

/* Asks the rules. CONNECTION_UNHARMED if the caller of the connection manager has none. */
enum connection_fault cm_draw_fault(struct cm *cm, enum connection_step step, unsigned int device,
				    const union ibv_gid *peer);
/* The same for a message, if it takes its connection a step on. `id` is NULL for a new request. */
enum connection_fault cm_draw_message_fault(struct cm *cm, const struct cm_message *message,
					    const struct cm_id *id, unsigned int device,
					    const union ibv_gid *peer);

/* From now on, every message of this one's connection is lost, whichever way it goes. */
void cm_silence(struct cm *cm, const struct cm_message *message);
bool cm_is_silenced(const struct cm *cm, const struct cm_message *message);
/* Ends the connection, and tells each end that the other has done so. */
void cm_break_off(struct cm *cm, struct cm_id *id);
