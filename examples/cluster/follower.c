/* Keeps a copy of the leader's log, and prints each entry that it stores. SIGTERM ends it. */
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>

#include "link.h"

struct follower {
	struct rdma_event_channel *events;
	struct rdma_cm_id *listener;
	struct link leader;
	uint32_t length; /* of the log */
	bool owes_answer;
};

static int start_listening(struct follower *self)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };

	if (rdma_create_id(self->events, &self->listener, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(self->listener, (struct sockaddr *)&address) ||
	    rdma_listen(self->listener, 1))
		return complain("listen");
	return 0;
}

/* After a partition the old link can look healthy from here, so a new one always replaces it. */
static void accept_leader(struct follower *self, struct rdma_cm_id *id)
{
	__be32 length = htonl(self->length);
	struct rdma_conn_param answer = { .private_data = &length,
					  .private_data_len = sizeof(length),
					  .rnr_retry_count = 7 };

	link_close(&self->leader);
	self->leader.id = id;
	self->owes_answer = false;
	if (link_open(&self->leader) || (rdma_accept(id, &answer) && complain("accept"))) {
		rdma_reject(id, NULL, 0);
		link_close(&self->leader);
	}
}

static int handle_events(struct follower *self)
{
	struct rdma_cm_event event;
	__be32 unused;
	int found;

	while ((found = next_event(self->events, &event, &unused)) > 0) {
		if (event.id == self->listener) {
			fprintf(stderr, "cannot listen any more: %s\n",
				rdma_event_str(event.event));
			return -1;
		}
		if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
			accept_leader(self, event.id);
		else if (event.event == RDMA_CM_EVENT_ESTABLISHED)
			self->leader.established = true;
		else
			link_close(&self->leader);
	}
	return found;
}

static int serve_leader(struct follower *self)
{
	struct message message;
	int received = link_receive(&self->leader, &message);

	if (received < 0)
		return -1;
	if (received && ntohl(message.index) == self->length)
		printf("stored %u: %s\n", ++self->length, message.entry);
	self->owes_answer |= received;
	if (!self->owes_answer || self->leader.sending)
		return 0;
	self->owes_answer = false;
	return link_send(&self->leader, self->length, "");
}

static int follow(struct follower *self, int signals)
{
	for (;;) {
		struct pollfd sources[] = { { .fd = signals, .events = POLLIN },
					    { .fd = link_fd(&self->leader), .events = POLLIN },
					    { .fd = self->events->fd, .events = POLLIN } };

		if (poll(sources, 3, -1) < 0)
			continue;
		if (sources[0].revents)
			return 0;
		if (sources[1].revents && serve_leader(self))
			link_close(&self->leader);
		if (sources[2].revents && handle_events(self))
			return -1;
	}
}

static int watch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

int main(void)
{
	static struct follower self;
	int signals = watch_signals();
	bool failed;

	setvbuf(stdout, NULL, _IOLBF, 0);
	if ((signals < 0 && complain("watch for signals")) || !(self.events = open_events()))
		return EXIT_FAILURE;
	failed = start_listening(&self) || follow(&self, signals);
	link_close(&self.leader);
	if (self.listener)
		rdma_destroy_id(self.listener);
	rdma_destroy_event_channel(self.events);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
