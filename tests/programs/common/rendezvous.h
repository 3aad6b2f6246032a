/* The TCP connection over which two test programs swap addresses and keep in step. */
#ifndef TESTS_RENDEZVOUS_H
#define TESTS_RENDEZVOUS_H

#include <stdbool.h>
#include <stddef.h>

/* Both take a numeric IPv4 or IPv6 address. The server prints "listening" once it does. */
int rendezvous_accept(const char *address, const char *port);
int rendezvous_connect(const char *address, const char *port);
/* Sends mine and receives the peer's, which is as long. They may be the same memory. */
void rendezvous_swap(int fd, const void *mine, void *theirs, size_t length);
void rendezvous_barrier(int fd);

bool readable_within(int fd, int milliseconds);

#endif
