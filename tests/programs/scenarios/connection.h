/* A QP that is connected to another process's, and the talk between the two processes. */
#ifndef SCENARIOS_CONNECTION_H
#define SCENARIOS_CONNECTION_H

#include "scenarios.h"

#define PAGE 4096

struct connection {
	struct endpoint *endpoint;
	struct ibv_mr *mr;
	uint64_t remote_address;
	uint32_t rkey;
};

void say(int fd, uint64_t word);
uint64_t hear(int fd);
/* Returns when the scenario has ended, having made no call to the device. */
void idle_until_end(int fd);

struct ibv_mr *new_region(size_t length);
struct ibv_cq *new_cq(int entries);
struct ibv_cq *new_channel_cq(int entries);
/* The defaults, with both queues on the given CQ. */
struct endpoint_options options_on(enum ibv_qp_type type, struct ibv_cq *cq);
/* Waits for the CQ's event in ibv_get_cq_event(). */
void sleep_on(struct ibv_cq *cq);

/* Both ends call this, and return when both are in RTS. */
struct connection connection_open(int fd, struct endpoint_options options, struct ibv_mr *mr);
struct connection connection_to_itself(struct endpoint_options options);
/* These use the start of each region. An atomic adds 1. */
void connection_post(struct connection *connection, enum ibv_wr_opcode opcode, uint64_t id,
		     size_t length);
void connection_receive(struct connection *connection, uint64_t id, size_t length);
void connection_perform(struct connection *connection, enum ibv_wr_opcode opcode, size_t length);

#endif
