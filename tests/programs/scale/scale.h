/* Each mode prints one figure, as "result: NUMBER". */
#ifndef SCALE_SCALE_H
#define SCALE_SCALE_H

#include "common/check.h"
#include "common/work.h"

#define RUN_SECONDS 1.0

void measure_latency(const char *idle_kind, int idle_count);
void measure_creation(const char *kind, int count);
void measure_memory(const char *kind, int count);
void measure_round(const char *which, int count);
void measure_registration(const char *unused, int mappings);
void run_sends(const char *unused, int count);
void measure_threads(const char *unused, int count);
void measure_all_to_all(const char *unused, int count);
void hold_all_to_all(const char *unused, int count);
void incast_sink(const char *address, int senders);
void incast_source(const char *address, int number);

/* The first device, at the GID index in $SCALE_GID or else 0. */
struct adapter *scale_open(void);
void scale_report(double result);
/* Binds the calling thread to the nth of the cores that it may use. */
void pin_to_core(int nth);
/* In RESET, with few entries, and both of its queues on cq. */
struct endpoint *small_endpoint(struct adapter *adapter, struct ibv_cq *cq);
/* Swaps addresses over the socket, and returns when both ends are in RTS. */
void connect_over(int socket, struct endpoint *endpoint);
/* Keeps the QP full of WRITEs of all of `from` for RUN_SECONDS. Returns how many a second. */
double write_rate(struct endpoint *endpoint, struct ibv_mr *from, uint64_t to, uint32_t rkey);

#endif
