/* The names of errno values, which glibc knows only from 2.32 on. */
#pragma once

/* Returns NULL for a value that has none here. */
const char *errno_name(int error);
/* Takes a name in any case, or a number. Returns the positive value, or -EINVAL. */
int errno_parse(const char *text);
