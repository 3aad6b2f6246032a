/* The checks of `uroce run --check`. */
#pragma once

#include "base/log.h"

enum check {
#define CHECK(id, ...) CHECK_##id,
#include "device/checks.def"
#undef CHECK
	CHECKS
};

struct check_info {
	const char *name;
	bool by_name_only;
	const char *meaning, *on_adapters, *cure;
};

extern const struct check_info check_infos[CHECKS];

#define CHECK_BIT(check) (1U << (check))

/* Takes a name as typed. Returns the check, or -ENOENT. */
int check_find(const char *name);
/* Takes names, `all` and -NAME, and gives a bit for each check. NULL is the default checks. */
int checks_parse(const char *list, uint32_t *checks, struct reason *reason);
