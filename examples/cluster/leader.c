/*
 * leader FOLLOWER...
 *
 * Appends each line of standard input to a log, and copies the log to the followers. An entry is
 * committed once a majority has it, counting the leader. A follower that is lost is tried again,
 * and says how much it has. At the end of the input, the leader fails if it cannot commit
 * everything.
 */
#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "link.h"

#define MAX_FOLLOWERS 8
#define RETRY_MS 100
#define ANSWER_MS 2000	 /* for a connection, or for an entry */
#define PATIENCE_MS 3000 /* without progress, once the input has ended */

struct follower {
	const char *name;
	struct sockaddr_in address;
	struct link link;
	uint32_t length;  /* of its log, as it last said */
	bool answer_due;  /* to our connection request, or to an entry */
	bool lost;	  /* since it last connected */
	int64_t deadline; /* for that answer; or without a link, when to try again */
};

struct leader {
	struct rdma_event_channel *events;
	struct follower followers[MAX_FOLLOWERS];
	int follower_count;
	char log[MAX_ENTRIES][ENTRY_SIZE];
	uint32_t length, committed;
	size_t line_length; /* of the entry that is being read */
	bool input_ended;
	int64_t last_progress;
};

static int64_t now_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void lose(struct follower *follower)
{
	if (!follower->lost)
		printf("lost %s\n", follower->name);
	link_close(&follower->link);
	follower->lost = true;
	follower->answer_due = false;
	follower->deadline = now_ms() + RETRY_MS;
}

/* A follower can fail in ways that complete no request with an error, so each answer is timed. */
static void await_answer(struct follower *follower)
{
	follower->answer_due = true;
	follower->deadline = now_ms() + ANSWER_MS;
}

static void take_answer(struct leader *self, struct follower *follower, __be32 length)
{
	follower->answer_due = false;
	if (ntohl(length) > follower->length)
		self->last_progress = now_ms();
	follower->length = ntohl(length);
}

static int start_connecting(struct leader *self, struct follower *follower)
{
	await_answer(follower);
	if (rdma_create_id(self->events, &follower->link.id, follower, RDMA_PS_TCP))
		return complain("create an identifier");
	if (rdma_resolve_addr(follower->link.id, NULL, (struct sockaddr *)&follower->address,
			      ANSWER_MS))
		return complain("resolve the address");
	return 0;
}

static int go_on_connecting(struct leader *self, const struct rdma_cm_event *event, __be32 data)
{
	struct rdma_conn_param request = { .retry_count = 7, .rnr_retry_count = 7 };
	struct follower *follower = event->id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return rdma_resolve_route(event->id, ANSWER_MS) ? complain("resolve the route") : 0;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (link_open(&follower->link))
			return -1;
		return rdma_connect(event->id, &request) ? complain("connect") : 0;
	case RDMA_CM_EVENT_ESTABLISHED:
		follower->link.established = true;
		follower->lost = false;
		take_answer(self, follower, data);
		printf("%s has %u entries\n", follower->name, follower->length);
		return 0;
	default: /* rejected, unreachable, disconnected, or the device has gone */
		return -1;
	}
}

static int handle_events(struct leader *self)
{
	struct rdma_cm_event event;
	__be32 data;
	int found;

	while ((found = next_event(self->events, &event, &data)) > 0)
		if (go_on_connecting(self, &event, data))
			lose(event.id->context);
	return found;
}

/* Does whatever is next for one follower. */
static int serve(struct leader *self, struct follower *follower, bool has_completions)
{
	struct message answer;
	int received = has_completions ? link_receive(&follower->link, &answer) : 0;

	if (received < 0)
		return -1;
	if (received)
		take_answer(self, follower, answer.index);
	if (!follower->link.id)
		return now_ms() < follower->deadline ? 0 : start_connecting(self, follower);
	if (follower->answer_due || follower->link.sending)
		return now_ms() < follower->deadline ? 0 : -1;
	if (follower->length >= self->length)
		return 0;
	await_answer(follower);
	return link_send(&follower->link, follower->length, self->log[follower->length]);
}

static void commit(struct leader *self)
{
	while (self->committed < self->length) {
		int copies = 1;

		for (int i = 0; i < self->follower_count; i++)
			copies += self->followers[i].length > self->committed;
		if (2 * copies <= 1 + self->follower_count)
			return;
		printf("committed %u\n", ++self->committed);
	}
}

/* A line that is too long is cut short, and one without its newline is left out. */
static int read_input(struct leader *self)
{
	char bytes[4096];
	ssize_t count = read(STDIN_FILENO, bytes, sizeof(bytes));

	self->input_ended = count <= 0;
	self->last_progress = now_ms();
	for (ssize_t i = 0; i < count; i++) {
		if (self->length == MAX_ENTRIES) {
			fputs("the log is full\n", stderr);
			return -1;
		}
		if (bytes[i] == '\n') {
			self->length++;
			self->line_length = 0;
		} else if (self->line_length < ENTRY_SIZE - 1) {
			self->log[self->length][self->line_length++] = bytes[i];
		}
	}
	return 0;
}

static bool is_finished(const struct leader *self)
{
	for (int i = 0; i < self->follower_count; i++)
		if (!self->followers[i].lost && self->followers[i].length < self->length)
			return false;
	return self->input_ended && self->committed == self->length;
}

static int lead(struct leader *self)
{
	while (!is_finished(self)) {
		struct pollfd sources[2 + MAX_FOLLOWERS] = {
			{ .fd = self->input_ended ? -1 : STDIN_FILENO, .events = POLLIN },
			{ .fd = self->events->fd, .events = POLLIN },
		};

		for (int i = 0; i < self->follower_count; i++)
			sources[2 + i] = (struct pollfd){ .fd = link_fd(&self->followers[i].link),
							  .events = POLLIN };
		poll(sources, 2 + self->follower_count, RETRY_MS / 2);
		if ((sources[0].revents && read_input(self)) ||
		    (sources[1].revents && handle_events(self)))
			return -1;
		for (int i = 0; i < self->follower_count; i++) {
			struct follower *follower = &self->followers[i];

			if (serve(self, follower, sources[2 + i].revents && follower->link.id))
				lose(follower);
		}
		commit(self);
		if (self->input_ended && now_ms() - self->last_progress > PATIENCE_MS)
			break;
	}
	if (self->committed == self->length)
		return 0;
	fprintf(stderr, "no majority for entry %u\n", self->committed + 1);
	return -1;
}

static int look_up(struct follower *follower, const char *name)
{
	struct addrinfo hints = { .ai_family = AF_INET }, *found;
	int error = getaddrinfo(name, NULL, &hints, &found);

	if (error) {
		fprintf(stderr, "cannot find %s: %s\n", name, gai_strerror(error));
		return -1;
	}
	follower->name = name;
	follower->address = *(struct sockaddr_in *)found->ai_addr;
	follower->address.sin_port = htons(PORT);
	freeaddrinfo(found);
	return 0;
}

int main(int argc, char **argv)
{
	static struct leader self;
	bool failed;

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc < 2 || argc > 1 + MAX_FOLLOWERS) {
		fprintf(stderr, "usage: leader FOLLOWER..., with 1 to %d of them\n", MAX_FOLLOWERS);
		return 2;
	}
	for (int i = 1; i < argc; i++)
		if (look_up(&self.followers[self.follower_count++], argv[i]))
			return EXIT_FAILURE;
	self.events = open_events();
	if (!self.events)
		return EXIT_FAILURE;
	failed = lead(&self);
	for (int i = 0; i < self.follower_count; i++)
		link_close(&self.followers[i].link);
	rdma_destroy_event_channel(self.events);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
