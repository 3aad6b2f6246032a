/* libibverbs' constants as the trace spells them. Each function returns "?" for one it lacks. */
#pragma once

#include "base/util.h"

const char *name_of_qp_type(unsigned int type);
const char *name_of_wr_opcode(unsigned int opcode);
const char *name_of_wc_opcode(unsigned int opcode);
/* Appends the flags' names, joined by '|'. */
void append_send_flags(char *text, size_t size, unsigned int flags);
void append_access_flags(char *text, size_t size, unsigned int flags);
