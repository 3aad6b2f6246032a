/* The values in rules on calls and on connections. Each function takes folded text. */
#pragma once

#include "device/fault_rule.h"

int fault_parse_call(struct fault_rule *rule, const char *text, struct reason *reason);
int fault_parse_errno(struct fault_rule *rule, const char *text, struct reason *reason);
int fault_parse_site(struct fault_rule *rule, const char *text, struct reason *reason);
int fault_parse_connection(struct fault_rule *rule, const char *text, struct reason *reason);
int fault_parse_step(struct fault_rule *rule, const char *text, struct reason *reason);
