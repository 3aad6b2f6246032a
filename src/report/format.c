#include "report/format.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/array.h"
#include "report/catalog.h"

#define WIDEST_PARAGRAPH 100

struct short_text format_count(uint64_t value)
{
	struct short_text result = { "" };
	char digits[24], *to = result.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, value);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return result;
}

struct short_text format_bytes(double bytes)
{
	struct short_text result;

	text_bytes(result.text, sizeof(result.text), bytes);
	return result;
}

struct short_text format_rate(double per_second, const char *unit)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
	struct short_text result = { "" };
	size_t prefix = 0;

	for (; per_second >= 999.95 && prefix + 1 < ARRAY_SIZE(prefixes); prefix++)
		per_second /= 1000;
	text_append(result.text, sizeof(result.text), "%.*f %s%s", prefix > 0, per_second,
		    prefixes[prefix], unit);
	return result;
}

struct short_text format_age(uint64_t time)
{
	uint64_t seconds = (max_u64(clock_read(CLOCK_REALTIME), time) - time) / SECOND;
	struct short_text result;

	if (seconds < 120)
		snprintf(result.text, sizeof(result.text), "%" PRIu64 " s ago", seconds);
	else if (seconds < 7200)
		snprintf(result.text, sizeof(result.text), "%" PRIu64 " min ago", seconds / 60);
	else
		snprintf(result.text, sizeof(result.text), "%" PRIu64 " h ago", seconds / 3600);
	return result;
}

struct short_text format_counter(const struct counter_info *info, uint64_t value)
{
	if (info && info->kind == KIND_BYTES)
		return format_bytes((double)value * catalog_scale(info));
	return format_count(value);
}

struct short_text format_resource(enum resource resource, uint64_t amount)
{
	if (amount == UNLIMITED)
		return (struct short_text){ "none" };
	return resource_is_bytes(resource) ? format_bytes((double)amount) : format_count(amount);
}

/* How much of the text goes on a line of this width. */
static size_t line_length(const char *text, size_t width)
{
	const char *space;

	if (strlen(text) <= width)
		return strlen(text);
	space = memrchr(text, ' ', width + 1);
	return space ? (size_t)(space - text) : strcspn(text, " ");
}

void print_paragraph(FILE *out, int indent, const char *format, ...)
{
	struct winsize terminal;
	size_t width = SIZE_MAX;
	va_list arguments;
	char text[1024];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (!ioctl(fileno(out), TIOCGWINSZ, &terminal) && terminal.ws_col > 2 * indent)
		width = min_u64(terminal.ws_col, WIDEST_PARAGRAPH) - indent;
	for (const char *rest = text; *rest; rest += strspn(rest, " ")) {
		size_t length = line_length(rest, width);

		fprintf(out, "%*s%.*s\n", indent, "", (int)length, rest);
		rest += length;
	}
}

void table_add(struct table *table, const char *format, ...)
{
	struct table_row *row = array_push(table->rows, table->count);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(row->text, sizeof(row->text), format, arguments);
	va_end(arguments);
}

/* The characters before the next tab. */
static int cell_width(const char *cell)
{
	int width = 0;

	for (; *cell && *cell != '\t'; cell++)
		width += (*cell & 0xc0) != 0x80;
	return width;
}

static void measure_row(const char *cell, int widths[TABLE_COLUMNS])
{
	for (int column = 0; column < TABLE_COLUMNS && *cell; column++) {
		widths[column] = (int)max_u64(widths[column], cell_width(cell));
		cell = strchrnul(cell, '\t');
		cell += !!*cell;
	}
}

static void print_row(FILE *out, const char *cell, const char *alignment, const int *widths,
		      int gap)
{
	/* Padding is printed only before more text, so that no line ends in spaces. */
	for (int column = 0; alignment[column] && *cell; column++) {
		int length = (int)strcspn(cell, "\t"), slack = widths[column] - cell_width(cell);
		int before = alignment[column] == 'r' ? slack : 0;

		gap += before;
		if (length) {
			fprintf(out, "%*s%.*s", gap, "", length, cell);
			gap = 0;
		}
		gap += slack - before + 2;
		cell += length + !!cell[length];
	}
	fputc('\n', out);
}

void table_print(struct table *table, FILE *out, int indent)
{
	int widths[TABLE_COLUMNS] = { 0 };

	for (size_t i = 0; i < table->count; i++)
		if (strchr(table->rows[i].text, '\t'))
			measure_row(table->rows[i].text, widths);
	for (size_t i = 0; i < table->count; i++) {
		if (strchr(table->rows[i].text, '\t'))
			print_row(out, table->rows[i].text, table->alignment, widths, indent);
		else
			fprintf(out, "%*s%s\n", indent, "", table->rows[i].text);
	}
	free(table->rows);
	*table = (struct table){ .alignment = table->alignment };
}
