/* Parsing what people type, and printing it safely. */
#pragma once

#include "base/util.h"

struct unit {
	const char *suffix; /* lower case; NULL ends a table */
	double factor;
};

extern const struct unit byte_units[], time_units[], bit_rate_units[], probability_units[];

/* Copies in lower case, without white space. Returns false if it did not all fit. */
bool text_fold(char *to, size_t size, const char *from);
/* As text_fold(), but white space before NAME= becomes a comma: "a = 1 k b=2" gives "a=1k,b=2". */
bool text_fold_list(char *to, size_t size, const char *from);
/* Copies without the white space at either end. Returns false if it did not all fit. */
bool text_trim(char *to, size_t size, const char *from, size_t length);
/* Replaces control characters and bytes that are not UTF-8 with '?'. */
void text_make_printable(char *text);
/* Appends as much as fits. */
void text_append(char *text, size_t size, const char *format, ...) PRINTF(3);

/* Returns the word's index, or -ENOENT. NULL names match nothing. */
int text_find(const char *word, const char *const names[], size_t count);
/* Writes "a, b or c", leaving out NULL names. */
const char *text_choices(char *text, size_t size, const char *const names[], size_t count);
/* How many letters to add, remove or change, with case ignored. */
size_t text_edit_distance(const char *typed, const char *known);

/* These take folded text, and return -EINVAL or -ERANGE. */
int text_to_integer(const char *text, uint64_t max, uint64_t *value);
/* An integer, or a number of k (1,024) or m (1,048,576) that makes one. */
int text_to_count(const char *text, uint64_t max, uint64_t *value);
int text_to_quantity(const char *text, const struct unit *units, double *value);
/* Nanoseconds, from a number with ns, us, ms, s, min or h. */
int text_to_duration(const char *text, uint64_t *duration);
/* The same as typed, in any case and with spaces. A number alone is seconds, as for timeout(1). */
int text_to_timeout(const char *text, uint64_t *timeout);

/* Reads an environment variable as 1, on, yes or true, or their opposites, or else warns. */
bool text_switch(const char *variable, bool otherwise);

/* Writes "1.5 MiB" and the like. */
const char *text_bytes(char *text, size_t size, double bytes);
