/* The syntax of fault rules: KIND[=VALUE][,KEY=VALUE...]. White space may stand for a comma. */
#pragma once

#include "device/settings.h"

extern const char *const fault_kind_names[FAULT_KINDS];

int fault_rule_parse(const char *text, struct fault_rule *rule, struct reason *reason);
/* The same in a cluster, whose hosts the rule may name. */
int fault_rule_parse_among(const struct host_list *hosts, const char *text, struct fault_rule *rule,
			   struct reason *reason);
/* Parses one --fault option. */
int settings_add_fault(struct settings *settings, const char *text, struct reason *reason);
