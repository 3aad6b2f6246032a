/* Printable copies of the processes, QPs and QP failures in the shared state. */
#pragma once

#include "base/text.h"
#include "device/summary.h"
#include "wire/gid.h"

/* Copies a name between arrays. Its writer may have left it unterminated, or put anything in it. */
#define copy_name(to, from) (copy_string(to, sizeof(to), from), text_make_printable(to))

#define for_each_process(process, state)                                                   \
	for (const struct process_slot *process = next_process(state, (state)->processes); \
	     process; process = next_process(state, process + 1))

struct qp_row {
	uint32_t qpn, peer_qpn;
	int32_t pid;
	char command[COMMAND_SIZE];
	char device[DEVICE_NAME_SIZE], label[DEVICE_LABEL_SIZE];
	uint8_t host;
	const char *type, *state;
	bool in_error;
	struct gid_text peer;				      /* empty unless connected */
	char member[IF_NAMESIZE], active_member[IF_NAMESIZE]; /* empty unless bonded */
	uint64_t tx_bytes, rx_bytes;
};

struct qp_list {
	struct qp_row *rows;
	size_t count;
};

struct error_list {
	struct qp_error *errors; /* the newest first */
	size_t count;
};

struct rule_row {
	uint32_t id;
	bool ended, has_ever_fired;
	uint64_t fired;
	char text[FAULT_TEXT_SIZE];
};

struct rule_list {
	struct rule_row rows[MAX_FAULT_RULES]; /* by id */
	size_t count;
};

/* The first live process from `from` on, or NULL. */
const struct process_slot *next_process(const struct state *state, const struct process_slot *from);

void qp_list_add_lane(struct qp_list *list, const struct state *state, uint32_t lane,
		      const struct lane_header *header);
/* By QP number, as qp_list_find() needs them. */
void qp_list_sort(struct qp_list *list);
const struct qp_row *qp_list_find(const struct qp_list *list, uint32_t qpn);
void qp_list_free(struct qp_list *list);

void error_list_read(struct error_list *list, const struct state *state);
void error_list_free(struct error_list *list);

/* The rules in force on that host, which may be NO_HOST. */
void rule_list_read(struct rule_list *list, const struct state *state, unsigned int host);
void rule_list_sort(struct rule_list *list);
/* These count the firings since `before`, an earlier copy of the rule's slot, unless it is NULL. */
void rule_list_add(struct rule_list *list, const struct fault_rule *rule,
		   const struct fault_rule *before);
uint64_t fault_fired_since(const struct fault_rule *rule, const struct fault_rule *before);
