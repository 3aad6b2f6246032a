/* The programs' rdma_cm descriptors. */
#include <stdlib.h>

#include "daemon/internal.h"

/* The program's end holds one byte while events wait. We keep that end too, to take it back. */
struct channel {
	struct cm_channel cm;
	struct list node;
	int ours, theirs;
};

void channel_set_readable(struct cm_channel *cm_channel, bool readable)
{
	struct channel *channel = container_of(cm_channel, struct channel, cm);
	char byte = 0;

	if (readable)
		send(channel->ours, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	else
		recv(channel->theirs, &byte, 1, MSG_DONTWAIT);
}

int serve_open_cm(struct call *call)
{
	struct channel *channel;

	if (call->client->process == NO_PROCESS || call->received->count != 2)
		return -EINVAL;
	channel = calloc(1, sizeof(*channel));
	if (!channel)
		return -ENOMEM;
	/* Numbers go on from the lanes' generation, so that none of a dead daemon's comes back. */
	call->reply->number = ++call->daemon->state->last_generation;
	cm_open_channel(&channel->cm, call->reply->number, call->client->process);
	channel->ours = call_take_fd(call, 0);
	channel->theirs = call_take_fd(call, 1);
	list_append(&call->client->channels, &channel->node);
	return 0;
}

static struct channel *find_channel(const struct call *call)
{
	list_for_each(channel, &call->client->channels, struct channel, node)
		if (channel->cm.number == call->request->number)
			return channel;
	return NULL;
}

static void close_channel(struct daemon *daemon, struct channel *channel)
{
	cm_close_channel(&daemon->cm, &channel->cm);
	fd_release(&channel->ours);
	fd_release(&channel->theirs);
	list_remove(&channel->node);
	free(channel);
}

int serve_close_cm(struct call *call)
{
	struct channel *channel = find_channel(call);

	if (channel)
		close_channel(call->daemon, channel);
	return 0;
}

void channels_close_all(struct daemon *daemon, struct client *client)
{
	list_for_each(channel, &client->channels, struct channel, node)
		close_channel(daemon, channel);
}

int serve_cm_command(struct call *call)
{
	struct cm_reply reply = { call->reply->data, 0, &call->reply->reason };
	struct channel *channel = find_channel(call);
	int error;

	if (!channel)
		return because(
			reply.reason, EIO,
			"this rdma_cm channel died with an earlier daemon; create a new one");
	error = cm_command(&call->daemon->cm, &channel->cm, call->request->data,
			   call->request->length, &reply);
	call->reply->length = reply.length;
	return error;
}
