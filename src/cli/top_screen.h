/* The terminal, as lines of styled text that are cut off at its edges. */
#pragma once

#include "base/log.h"

enum style {
	STYLE_PLAIN,
	STYLE_GOOD,
	STYLE_BAD,
	STYLE_SENT,
	STYLE_RECEIVED,
	STYLE_NAME,
	STYLE_BAR
};

int screen_open(struct reason *reason);
void screen_close(void);
/* Returns early for a key or a new size. Returns false if the user or the terminal has left. */
bool screen_wait(uint64_t duration);

void screen_begin(void);
/* Takes printable UTF-8. */
void screen_print(enum style style, const char *format, ...) PRINTF(2);
/* Fills the line with spaces up to that column, or to the edge. */
void screen_pad(enum style style, int column);
/* Fills the rest of the line. `values` has the newest first, which goes on the right. */
void screen_sparkline(enum style style, const double *values, unsigned int count);
void screen_next_line(void);
void screen_end(void);

int screen_columns(void);
int screen_lines_left(void);
