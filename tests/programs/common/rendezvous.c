#include "rendezvous.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "check.h"

/* The peer may be busy with a whole transfer before it speaks again. */
#define SILENCE_MS (4 * PATIENCE_SECONDS * 1000)

bool readable_within(int fd, int milliseconds)
{
	struct pollfd entry = { .fd = fd, .events = POLLIN };
	int ready;

	do
		ready = poll(&entry, 1, milliseconds);
	while (ready < 0 && errno == EINTR);
	CHECK(ready >= 0);
	return ready;
}

static int open_socket(const char *address, const char *port, bool server)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST }, *info;
	int fd, on = 1;

	CHECK_OK(getaddrinfo(address, port, &hints, &info));
	fd = socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	CHECK(fd >= 0);
	CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	CHECK_OK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	if (server)
		CHECK_OK(bind(fd, info->ai_addr, info->ai_addrlen));
	else
		CHECK_OK(connect(fd, info->ai_addr, info->ai_addrlen));
	freeaddrinfo(info);
	return fd;
}

int rendezvous_accept(const char *address, const char *port)
{
	int listener = open_socket(address, port, true), fd;

	CHECK_OK(listen(listener, 1));
	puts("listening");
	fflush(stdout);
	CHECK(readable_within(listener, SILENCE_MS));
	fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	CHECK(fd >= 0);
	close(listener);
	return fd;
}

int rendezvous_connect(const char *address, const char *port)
{
	return open_socket(address, port, false);
}

void rendezvous_swap(int fd, const void *mine, void *theirs, size_t length)
{
	CHECK_EQ(send(fd, mine, length, MSG_NOSIGNAL), length);
	CHECK(readable_within(fd, SILENCE_MS));
	if (recv(fd, theirs, length, MSG_WAITALL) != (ssize_t)length)
		FAIL("the peer has gone");
}

void rendezvous_barrier(int fd)
{
	char token = 0;

	rendezvous_swap(fd, &token, &token, sizeof(token));
}
