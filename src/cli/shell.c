#include "cli/shell.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

static bool is_plain(const char *word)
{
	for (const char *at = word; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("%+,-./:=@_", *at))
			return false;
	return *word;
}

/* Newlines and tabs harm no terminal, and every shell takes them in plain quotes. */
static bool needs_escapes(const char *word)
{
	char *printable = strdup(word);
	bool differs = !printable;

	if (printable)
		text_make_printable(printable);
	for (size_t i = 0; !differs && word[i]; i++)
		differs = printable[i] != word[i] && word[i] != '\n' && word[i] != '\t';
	free(printable);
	return differs;
}

void shell_quote(FILE *out, const char *word)
{
	bool escapes = needs_escapes(word);

	if (is_plain(word)) {
		fputs(word, out);
		return;
	}
	fputs(escapes ? "$'" : "'", out);
	for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
		if (escapes && (*at < ' ' || *at > '~' || *at == '\'' || *at == '\\'))
			fprintf(out, "\\%03o", *at);
		else if (*at == '\'')
			fputs("'\\''", out);
		else
			fputc(*at, out);
	}
	fputc('\'', out);
}
