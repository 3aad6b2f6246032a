/* Numbers, paragraphs and tables for people. */
#pragma once

#include <stdio.h>

#include "device/counters.h"
#include "device/usage.h"

struct short_text {
	char text[40];
};

/* 1,234,567 */
struct short_text format_count(uint64_t value);
/* 1.5 MiB */
struct short_text format_bytes(double bytes);
/* 12.3 Gbit/s, given "bit/s" */
struct short_text format_rate(double per_second, const char *unit);
/* 3 min ago, given nanoseconds of real time */
struct short_text format_age(uint64_t time);
/* These choose the unit. `info` may be NULL. */
struct short_text format_counter(const struct counter_info *info, uint64_t value);
struct short_text format_resource(enum resource resource, uint64_t amount);

/* Breaks lines only on a terminal, so that piped output can be searched. */
void print_paragraph(FILE *out, int indent, const char *format, ...) PRINTF(3);

#define TABLE_COLUMNS 12

struct table_row {
	char text[400];
};

struct table {
	const char *alignment; /* 'l' or 'r' for each column */
	struct table_row *rows;
	size_t count;
};

/* Tabs separate the cells. A row without any is a heading, and widens no column. */
void table_add(struct table *table, const char *format, ...) PRINTF(2);
/* Also empties the table. */
void table_print(struct table *table, FILE *out, int indent);
