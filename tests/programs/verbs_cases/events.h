/* Waiting for asynchronous events and completion events. */
#ifndef VERBS_CASES_EVENTS_H
#define VERBS_CASES_EVENTS_H

#include "cases.h"

/* Takes and acknowledges the next event, which must be this one, about this QP, CQ or SRQ. */
void expect_event(enum ibv_event_type type, const void *element);
void expect_cq_event(struct ibv_cq *cq);
/* A CQ on a new channel. */
struct ibv_cq *channel_cq(void);

void await_readable(int fd);
/* Waits a moment, so that an event on its way would be seen. */
bool stays_quiet(int fd);
void make_nonblocking(int fd);

#endif
