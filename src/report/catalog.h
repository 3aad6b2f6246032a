/* Every counter name that we can describe: the table's, the standard ones and other drivers'. */
#pragma once

#include "device/counters.h"

/* The group of names that we do not know. */
#define GROUP_OTHER COUNTER_GROUPS

enum catalog_part {
	CATALOG_OWN,	  /* hw_counters of uroce */
	CATALOG_STANDARD, /* ports/N/counters */
	CATALOG_FOREIGN,  /* hw_counters of other drivers */
};

unsigned int catalog_size(void);
struct counter_name catalog_at(unsigned int index);
enum catalog_part catalog_part_at(unsigned int index);
/* Returns NULL for an unknown name. */
const struct counter_info *catalog_find(const char *name);
/* The known name that is most like this one, or NULL if none is close. */
const char *catalog_nearest(const char *name);

/* `info` may be NULL in all of these. */
unsigned int catalog_group(const struct counter_info *info);
const char *catalog_group_name(unsigned int group);
/* What one step of the counter stands for: the standard data counters go by four octets. */
unsigned int catalog_scale(const struct counter_info *info);
/* Whether a rise means trouble. An unknown name is judged by its words. */
bool catalog_is_trouble(const char *name, const struct counter_info *info);
