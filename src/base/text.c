#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"

const struct unit byte_units[] = {
	{ "", 1 },	   { "b", 1 },	      { "k", 0x1p10 },	 { "kb", 0x1p10 },
	{ "kib", 0x1p10 }, { "m", 0x1p20 },   { "mb", 0x1p20 },	 { "mib", 0x1p20 },
	{ "g", 0x1p30 },   { "gb", 0x1p30 },  { "gib", 0x1p30 }, { "t", 0x1p40 },
	{ "tb", 0x1p40 },  { "tib", 0x1p40 }, { NULL, 0 },
};

/* The micro sign and the Greek mu look alike. */
const struct unit time_units[] = {
	{ "ns", 1 },	    { "nsec", 1 },	{ "us", 1e3 }, { "usec", 1e3 },
	{ "\u00b5s", 1e3 }, { "\u03bcs", 1e3 }, { "ms", 1e6 }, { "msec", 1e6 },
	{ "s", 1e9 },	    { "sec", 1e9 },	{ NULL, 0 },
};

/* clang-format off */
#define PER_SECOND(unit, factor) { unit, factor }, { unit "/s", factor }, { unit "/sec", factor }
#define BIT_RATES(prefix, factor) \
	PER_SECOND(prefix "b", factor), PER_SECOND(prefix "bit", factor), \
	PER_SECOND(prefix "bits", factor), { prefix "bps", factor }

const struct unit bit_rate_units[] = {
	BIT_RATES("", 1),
	BIT_RATES("k", 1e3), { "k", 1e3 },
	BIT_RATES("m", 1e6), { "m", 1e6 },
	BIT_RATES("g", 1e9), { "g", 1e9 },
	BIT_RATES("t", 1e12), { "t", 1e12 },
	{ NULL, 0 },
};
/* clang-format on */

const struct unit probability_units[] = { { "", 1 }, { "%", 0.01 }, { NULL, 0 } };

/* Whether the text begins with NAME=. */
static bool starts_assignment(const char *text)
{
	if (!isalpha((unsigned char)*text))
		return false;
	while (isalnum((unsigned char)*text) || *text == '-' || *text == '_')
		text++;
	while (isspace((unsigned char)*text))
		text++;
	return *text == '=';
}

static bool fold(char *to, size_t size, const char *from, bool is_list)
{
	size_t length = 0;

	for (; *from; from++) {
		char character = (char)tolower((unsigned char)*from);

		if (isspace((unsigned char)character)) {
			if (!is_list || !length || strchr(",-_", to[length - 1]) ||
			    !starts_assignment(from + 1))
				continue;
			character = ',';
		}
		if (length + 1 == size)
			break;
		to[length++] = character;
	}
	to[length] = '\0';
	return !*from;
}

bool text_fold(char *to, size_t size, const char *from)
{
	return fold(to, size, from, false);
}

bool text_fold_list(char *to, size_t size, const char *from)
{
	return fold(to, size, from, true);
}

bool text_trim(char *to, size_t size, const char *from, size_t length)
{
	while (length && isspace((unsigned char)*from)) {
		from++;
		length--;
	}
	while (length && isspace((unsigned char)from[length - 1]))
		length--;
	copy_string(to, min_u64(size, length + 1), from);
	return length < size;
}

/* The length of the printable UTF-8 character that starts here, or 0. */
static size_t printable_length(const unsigned char *text)
{
	static const uint32_t lowest[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
	uint32_t code = *text & (0xff >> (length + 1));

	if (*text < 0x80)
		return *text >= ' ' && *text != 0x7f;
	if (*text < 0xc0 || *text > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < lowest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

void text_make_printable(char *text)
{
	while (*text) {
		size_t length = printable_length((unsigned char *)text);

		if (length)
			text += length;
		else
			*text++ = '?';
	}
}

void text_append(char *text, size_t size, const char *format, ...)
{
	size_t length = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + length, size - length, format, arguments);
	va_end(arguments);
}

int text_find(const char *word, const char *const names[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (names[i] && !strcmp(word, names[i]))
			return (int)i;
	return -ENOENT;
}

const char *text_choices(char *text, size_t size, const char *const names[], size_t count)
{
	text[0] = '\0';
	for (size_t i = 0; i < count; i++) {
		const char *separator = i + 1 == count ? " or " : ", ";

		if (names[i])
			text_append(text, size, "%s%s", text[0] ? separator : "", names[i]);
	}
	return text;
}

size_t text_edit_distance(const char *typed, const char *known)
{
	size_t length = strnlen(known, NAME_MAX), row[NAME_MAX + 1];

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *typed; typed++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t changed = diagonal + !!strncasecmp(typed, &known[j - 1], 1);

			diagonal = row[j];
			row[j] = min_u64(changed, min_u64(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

int text_to_integer(const char *text, uint64_t max, uint64_t *value)
{
	uint64_t parsed;
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return -EINVAL;
	errno = 0;
	parsed = strtoull(text, &end, strncmp(text, "0x", 2) ? 10 : 16);
	if (*end)
		return -EINVAL;
	if (errno || parsed > max)
		return -ERANGE;
	*value = parsed;
	return 0;
}

int text_to_quantity(const char *text, const struct unit *units, double *value)
{
	double number;
	char *end;

	if (!isdigit((unsigned char)text[0]) && text[0] != '.')
		return -EINVAL;
	number = strtod(text, &end);
	for (; end != text && units->suffix; units++) {
		if (strcmp(end, units->suffix) != 0)
			continue;
		if (number * units->factor >= 0x1p62)
			return -ERANGE;
		*value = number * units->factor;
		return 0;
	}
	return -EINVAL;
}

int text_to_duration(const char *text, uint64_t *duration)
{
	static const struct unit long_units[] = {
		{ "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 }, { NULL, 0 }
	};
	double value;
	int error = text_to_quantity(text, time_units, &value);

	if (error == -EINVAL)
		error = text_to_quantity(text, long_units, &value);
	if (!error)
		*duration = (uint64_t)(value + 0.5);
	return error;
}

int text_to_timeout(const char *text, uint64_t *timeout)
{
	char folded[32];

	if (!text_fold(folded, sizeof(folded) - 1, text))
		return -EINVAL;
	if (!folded[strspn(folded, "0123456789.")])
		text_append(folded, sizeof(folded), "s");
	return text_to_duration(folded, timeout);
}

int text_to_count(const char *text, uint64_t max, uint64_t *value)
{
	static const struct unit units[] = { { "k", 0x1p10 }, { "m", 0x1p20 }, { NULL, 0 } };
	int error = text_to_integer(text, max, value);
	double number;

	if (error != -EINVAL)
		return error;
	error = text_to_quantity(text, units, &number);
	if (error)
		return error;
	if (number != (double)(uint64_t)number)
		return -EINVAL;
	if ((uint64_t)number > max)
		return -ERANGE;
	*value = (uint64_t)number;
	return 0;
}

bool text_switch(const char *variable, bool otherwise)
{
	static const char *const words[] = { "0", "1", "off", "on", "no", "yes", "false", "true" };
	const char *setting = getenv(variable);
	char word[16];
	int index;

	text_fold(word, sizeof(word), setting ? setting : "");
	index = text_find(word, words, ARRAY_SIZE(words));
	if (index < 0 && word[0])
		log_warn("%s=%s is neither on nor off; give 1 or 0", variable, word);
	return index < 0 ? otherwise : index % 2;
}

const char *text_bytes(char *text, size_t size, double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = 0;

	while (bytes >= 1024 && unit + 1 < ARRAY_SIZE(units)) {
		bytes /= 1024;
		unit++;
	}
	snprintf(text, size, "%.*f %s", bytes != (double)(uint64_t)bytes, bytes, units[unit]);
	return text;
}
