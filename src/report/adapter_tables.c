#include "report/adapter_tables.h"

#include "device/adapter.h"
#include "report/format.h"

/* In the order in which the tables first cite them. */
struct sources {
	unsigned int count;
	const char *texts[ADAPTERS * TRAITS];
};

static unsigned int cite(struct sources *sources, const char *text)
{
	for (unsigned int i = 0; i < sources->count; i++)
		if (!strcmp(sources->texts[i], text))
			return i + 1;
	sources->texts[sources->count] = text;
	return ++sources->count;
}

static void print_cell(FILE *out, enum adapter_id id, enum trait trait, struct sources *sources)
{
	const char *source = adapter_rows[id].facts[trait].source;
	enum trait feature = adapter_feature_behind(trait);
	struct adapter adapter;

	adapter_load(id, &adapter);
	if (feature != TRAITS && !adapter_has(&adapter, feature))
		fputs(" none", out);
	else if (!source && id != ADAPTER_OWN && id != ADAPTER_PORTABLE)
		fputs(" ?", out);
	else if (trait < LIMITS || trait == HABIT_IPV4_GID_INDEX)
		fprintf(out, " %s", format_count(adapter.traits[trait]).text);
	else
		fputs(adapter_has(&adapter, trait) ? " yes" : " no", out);
	if (source)
		fprintf(out, " <sup>%u</sup>", cite(sources, source));
	fputs(" |", out);
}

static void print_table(FILE *out, const char *title, enum trait first, enum trait end,
			struct sources *sources)
{
	/* features.md says which features uroce has. */
	enum adapter_id leftmost = first == LIMITS ? ADAPTER_OWN + 1 : ADAPTER_OWN;

	fprintf(out, "### %s\n\n| |", title);
	for (enum adapter_id id = leftmost; id < ADAPTERS; id++)
		fprintf(out, " %s |", id == ADAPTER_OWN ? "uroce" : adapter_rows[id].name);
	fputs("\n|---|", out);
	for (enum adapter_id id = leftmost; id < ADAPTERS; id++)
		fputs("---|", out);
	for (enum trait trait = first; trait < end; trait++) {
		if (trait == LIMIT_MEMORY || trait == LIMIT_MEMLOCK) /* only --limit sets these */
			continue;
		fprintf(out, "\n| %s |", trait_infos[trait].name);
		for (enum adapter_id id = leftmost; id < ADAPTERS; id++)
			print_cell(out, id, trait, sources);
	}
	fputs("\n\n", out);
}

void adapter_tables_print(FILE *out)
{
	struct sources sources = { 0 };

	fputs("| `--adapter` | Stands for |\n|---|---|\n", out);
	for (const struct adapter_row *row = adapter_rows + 1; row < adapter_rows + ADAPTERS; row++)
		fprintf(out, "| %s%s%s | %s |\n", row->name, row->alias ? ", " : "",
			row->alias ? row->alias : "", row->model);
	fputs("\n", out);
	print_table(out, "Limits", 0, LIMITS, &sources);
	print_table(out, "Features", LIMITS, FIRST_HABIT, &sources);
	print_table(out, "Habits", FIRST_HABIT, TRAITS, &sources);
	fputs("### Sources\n\n", out);
	for (unsigned int i = 0; i < sources.count; i++)
		fprintf(out, "%u. %s.\n", i + 1, sources.texts[i]);
}
