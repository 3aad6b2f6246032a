#include "cli/top_screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#include "base/clock.h"

#define CONTROL_L 12

static SCREEN *terminal;
static bool coloured, unicode;
static int line, column;

static void start_colours(void)
{
	const char *refusal = getenv("NO_COLOR");

	coloured = !(refusal && *refusal) && has_colors() && start_color() == OK &&
		   use_default_colors() == OK;
	if (!coloured)
		return;
	init_pair(STYLE_GOOD, COLOR_GREEN, -1);
	init_pair(STYLE_BAD, COLOR_RED, -1);
	init_pair(STYLE_SENT, COLOR_CYAN, -1);
	init_pair(STYLE_RECEIVED, COLOR_MAGENTA, -1);
}

int screen_open(struct reason *reason)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return because(reason, ENOTTY,
			       "top needs a terminal; in a script, use `uroce stat`");
	setlocale(LC_CTYPE, "");
	unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	terminal = newterm(NULL, stdout, stdin);
	if (!terminal || !tigetstr("cup")) {
		screen_close();
		return because(reason, ENOTSUP,
			       "TERM names no terminal that can move its cursor; try TERM=xterm");
	}
	cbreak();
	noecho();
	keypad(stdscr, true);
	curs_set(0);
	start_colours();
	return 0;
}

void screen_close(void)
{
	if (!terminal)
		return;
	endwin();
	delscreen(terminal);
	terminal = NULL;
}

bool screen_wait(uint64_t duration)
{
	int key;

	timeout((int)(duration / MILLISECOND) + 1);
	key = getch();
	if (key == CONTROL_L)
		clearok(curscr, true);
	return key != 'q' && key != 'Q' && isatty(STDIN_FILENO);
}

void screen_begin(void)
{
	erase();
	line = column = 0;
}

static void put(enum style style, wchar_t character)
{
	int width = wcwidth(character);

	if (width < 0) {
		character = L'?';
		width = 1;
	}
	if (line < LINES && column + width <= COLS) {
		attr_set(style == STYLE_BAR			     ? A_REVERSE
			 : style == STYLE_NAME || style == STYLE_BAD ? A_BOLD
								     : A_NORMAL,
			 coloured && style < STYLE_NAME ? style : 0, NULL);
		mvaddnwstr(line, column, &character, 1);
	} else if (line < LINES && character != L' ') {
		/* Marks the cut, since a truncated address looks like a valid one. */
		mvaddwstr(line, COLS - 1, unicode ? L"…" : L">");
	}
	column += width;
}

void screen_print(enum style style, const char *format, ...)
{
	va_list arguments;
	char text[512];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (const char *rest = text; *rest;) {
		wchar_t character;
		int length = mbtowc(&character, rest, strlen(rest));

		put(style, length > 0 ? character : L'?');
		rest += length > 0 ? length : 1;
	}
}

void screen_pad(enum style style, int target)
{
	while (column < target && column < COLS)
		put(style, L' ');
}

void screen_sparkline(enum style style, const double *values, unsigned int count)
{
	const wchar_t *levels = unicode ? L"▁▂▃▄▅▆▇█" : L"_.:-=+*#";
	double peak = 0;

	count = min_u64(count, column < COLS ? COLS - column : 0);
	for (unsigned int i = 0; i < count; i++)
		peak = fmax(peak, values[i]);
	screen_pad(STYLE_PLAIN, COLS - (int)count);
	/* Rounding up keeps the lowest level for no traffic at all. */
	while (count--)
		put(style, levels[peak > 0 ? (int)ceil(values[count] / peak * 7) : 0]);
}

void screen_next_line(void)
{
	line++;
	column = 0;
}

void screen_end(void)
{
	refresh();
}

int screen_columns(void)
{
	return COLS;
}

int screen_lines_left(void)
{
	return line < LINES ? LINES - line : 0;
}
