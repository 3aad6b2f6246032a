#include "mgmt/cm_faults.h"

#include "mgmt/cm_connect.h"
#include "mgmt/cm_id.h"

enum connection_fault cm_draw_fault(struct cm *cm, enum connection_step step, unsigned int device,
				    const union ibv_gid *peer)
{
	return cm->ops->draw_fault ? cm->ops->draw_fault(cm, step, device, peer)
				   : CONNECTION_UNHARMED;
}

/* Returns CONNECTION_STEPS for a repeated or stray message. */
static enum connection_step step_of(const struct cm_message *message, const struct cm_id *id)
{
	enum cm_attribute attribute = message->attribute;
	enum cm_state state = id ? id->state : CM_IDLE;

	if ((attribute == CM_REQ || attribute == CM_SIDR_REQ) && !id)
		return STEP_REQUEST;
	if (attribute == CM_REP && state == CM_REQUEST_SENT)
		return STEP_REPLY;
	if (attribute == CM_RTU && state == CM_REPLY_SENT)
		return STEP_READY;
	if (attribute == CM_DREQ && (state == CM_ESTABLISHED || state == CM_DISCONNECT_SENT))
		return STEP_DISCONNECT;
	return CONNECTION_STEPS;
}

enum connection_fault cm_draw_message_fault(struct cm *cm, const struct cm_message *message,
					    const struct cm_id *id, unsigned int device,
					    const union ibv_gid *peer)
{
	enum connection_step step = step_of(message, id);

	return step == CONNECTION_STEPS ? CONNECTION_UNHARMED
					: cm_draw_fault(cm, step, device, peer);
}

void cm_silence(struct cm *cm, const struct cm_message *message)
{
	cm->silenced[cm->silenced_count++ % CM_SILENCED] = message->local_id;
	if (message->remote_id)
		cm->silenced[cm->silenced_count++ % CM_SILENCED] = message->remote_id;
}

bool cm_is_silenced(const struct cm *cm, const struct cm_message *message)
{
	for (uint32_t i = 0; i < min_u64(cm->silenced_count, CM_SILENCED); i++)
		if (cm->silenced[i] == message->local_id ||
		    (message->remote_id && cm->silenced[i] == message->remote_id))
			return true;
	return false;
}

void cm_break_off(struct cm *cm, struct cm_id *id)
{
	if (id->state == CM_ESTABLISHED)
		cm_disconnect(cm, id);
	else if (!cm_reject(cm, id, REJECT_CONSUMER, NULL, 0))
		cm_raise(cm, id, EVENT_REJECTED, REJECT_CONSUMER);
}
