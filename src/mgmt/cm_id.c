#include "mgmt/cm_id.h"

#include <stdlib.h>

#include "base/random.h"
#include "mgmt/cm_connect.h"
#include "wire/packet.h"

#define RDMA_UDP_QKEY 0x01234567
/* Linux's for RoCE. The ACK timeout is twice this: 537 ms. */
#define PACKET_LIFE_TIME 16
/* Beyond this many, a destroyed identifier does not stay to finish the protocol. */
#define MAX_ABANDONED (MAX_CM_IDS / 4)

struct cm_event {
	struct list node;
	struct cm_id *id;
	struct rdma_ucm_event_resp response;
};

void cm_init(struct cm *cm, const struct cm_ops *ops, const struct state *state, uint64_t seed)
{
	cm->ops = ops;
	cm->state = state;
	cm->seed = seed;
	cm->timers.heap = cm->heap;
	list_init(&cm->on_devices);
	for (unsigned int i = 0; i < CM_BUCKETS; i++) {
		list_init(&cm->by_port[i]);
		list_init(&cm->by_remote_id[i]);
		list_init(&cm->by_remote_qp[i]);
	}
}

uint64_t cm_random(struct cm *cm)
{
	return mix_bits(cm->seed++);
}

void cm_open_channel(struct cm_channel *channel, uint32_t number, uint32_t process)
{
	channel->number = number;
	channel->process = process;
	list_init(&channel->ids);
	list_init(&channel->events);
}

/* Reuses low handles, so that few of the table's pages are touched. */
static uint32_t unused_handle(struct cm *cm)
{
	if (cm->id_count * 2 >= cm->handles_used && cm->handles_used < MAX_CM_IDS)
		return cm->handles_used++;
	do
		cm->next_handle = (cm->next_handle + 1) % cm->handles_used;
	while (cm->ids[cm->next_handle]);
	return cm->next_handle;
}

int cm_id_create(struct cm *cm, struct cm_channel *channel, uint16_t port_space,
		 enum ibv_qp_type qp_type, struct cm_id **result)
{
	struct cm_id *id = cm->id_count < MAX_CM_IDS ? calloc(1, sizeof(*id)) : NULL;

	if (!id)
		return -ENOMEM;
	id->handle = unused_handle(cm);
	id->channel = channel;
	id->host = channel->host;
	id->port_space = port_space;
	id->qp_type = qp_type;
	id->device = -1;
	id->qkey = RDMA_UDP_QKEY;
	id->flow.hop_limit = DEFAULT_HOP_LIMIT;
	id->local_id = ((uint32_t)cm_random(cm) | 1) << CM_ID_BITS | id->handle;
	id->connection.rq_psn = cm_random(cm) & PSN_MASK;
	id->connection.ack_timeout = PACKET_LIFE_TIME + 1;
	cm->ids[id->handle] = *result = id;
	cm->id_count++;
	list_append(&channel->ids, &id->node);
	return 0;
}

struct cm_id *cm_id_find(const struct cm *cm, uint32_t handle)
{
	return handle < MAX_CM_IDS ? cm->ids[handle] : NULL;
}

void cm_id_set_device(struct cm *cm, struct cm_id *id, int device)
{
	id->device = device;
	if (device < 0)
		list_remove(&id->on_device);
	else
		list_append(&cm->on_devices, &id->on_device);
}

void cm_id_close(struct cm *cm, struct cm_id *id)
{
	id->state = CM_CLOSED;
	timer_cancel(&cm->timers, &id->timer);
	list_remove(&id->by_remote_id);
	list_remove(&id->by_remote_qp);
	if (id->channel)
		return;
	list_remove(&id->on_device);
	cm->ids[id->handle] = NULL;
	cm->id_count--;
	cm->abandoned--;
	free(id);
}

static void add_event(struct cm *cm, struct cm_channel *channel, struct cm_event *event)
{
	if (list_empty(&channel->events))
		cm->ops->set_readable(channel, true);
	list_append(&channel->events, &event->node);
}

static void remove_event(struct cm *cm, struct cm_channel *channel, struct cm_event *event)
{
	list_remove(&event->node);
	if (list_empty(&channel->events))
		cm->ops->set_readable(channel, false);
}

static void destroy_one(struct cm *cm, struct cm_id *id)
{
	list_for_each(event, &id->channel->events, struct cm_event, node) {
		if (event->id == id) {
			remove_event(cm, id->channel, event);
			free(event);
		}
	}
	list_remove(&id->by_port);
	list_remove(&id->node);
	cm_abandon(cm, id);
	id->channel = NULL;
	id->parent = NULL;
	if (cm->abandoned++ >= MAX_ABANDONED || !id->timer.position)
		cm_id_close(cm, id);
}

void cm_id_destroy(struct cm *cm, struct cm_id *id)
{
	/* Unread requests go with their listener, and memberships with their identifier. */
	if (id->state == CM_LISTENING || cm_is_datagram(id))
		list_for_each(other, &id->channel->ids, struct cm_id, node)
			if (other != id && other->parent == id)
				destroy_one(cm, other);
	destroy_one(cm, id);
}

void cm_close_channel(struct cm *cm, struct cm_channel *channel)
{
	list_for_each(event, &channel->events, struct cm_event, node) {
		remove_event(cm, channel, event);
		free(event);
	}
	list_for_each(id, &channel->ids, struct cm_id, node)
		destroy_one(cm, id);
}

void cm_id_migrate(struct cm *cm, struct cm_id *id, struct cm_channel *channel)
{
	struct cm_channel *old = id->channel;

	if (old == channel)
		return;
	list_for_each(event, &old->events, struct cm_event, node) {
		if (event->id == id || event->id->parent == id) {
			remove_event(cm, old, event);
			add_event(cm, channel, event);
		}
	}
	list_for_each(other, &old->ids, struct cm_id, node) {
		if (other == id || other->parent == id) {
			other->channel = channel;
			list_move_to_end(&channel->ids, &other->node);
		}
	}
}

struct rdma_ucm_event_resp *cm_try_raise(struct cm *cm, struct cm_id *id, enum cm_event_type type,
					 int status)
{
	/* librdmacm learns of a request through its listener, and names the identifier later. */
	uint64_t uid = type == EVENT_CONNECT_REQUEST ? id->parent->uid : id->uid;
	struct cm_event *event;

	if (!id->channel || (!uid && type != EVENT_CONNECT_REQUEST))
		return NULL;
	event = calloc(1, sizeof(*event));
	if (!event)
		return NULL;
	event->id = id;
	event->response = (struct rdma_ucm_event_resp){
		.uid = uid, .id = id->handle, .event = type, .status = status
	};
	add_event(cm, id->channel, event);
	return &event->response;
}

struct rdma_ucm_event_resp *cm_raise(struct cm *cm, struct cm_id *id, enum cm_event_type type,
				     int status)
{
	static struct rdma_ucm_event_resp scratch;
	struct rdma_ucm_event_resp *event = cm_try_raise(cm, id, type, status);

	return event ? event : &scratch;
}

struct cm_id *cm_take_event(struct cm *cm, struct cm_channel *channel,
			    struct rdma_ucm_event_resp *response)
{
	struct cm_event *event = list_first(&channel->events, struct cm_event, node);
	struct cm_id *id, *owner;

	if (!event)
		return NULL;
	id = owner = event->id;
	*response = event->response;
	remove_event(cm, channel, event);
	free(event);
	if (response->event == EVENT_CONNECT_REQUEST) {
		owner = id->parent;
		owner->backlog++;
		id->parent = NULL;
	} else if (id->state == CM_MEMBERSHIP) { /* its events count for its identifier too */
		owner = id->parent;
		id->events_reported++;
	}
	owner->events_reported++;
	return owner;
}
