/*
 * Puts paths through libc.
 *   path_cases file|node|directory CANONICAL SPELLING...
 *   path_cases WAY PATH      where WAY is one of those in walks.c
 */
#include <string.h>

#include "cases.h"
#include "common/check.h"

int main(int argc, char **argv)
{
	if (argc < 3)
		FAIL("usage: path_cases file|node|directory CANONICAL SPELLING... | WAY PATH");
	if (argc == 3)
		print_walk(argv[1], argv[2]);
	for (int i = 3; i < argc; i++) {
		check_context("%s", argv[i]);
		if (!strcmp(argv[1], "file"))
			check_file(argv[i], argv[2]);
		else if (!strcmp(argv[1], "node"))
			check_node(argv[i], argv[2]);
		else
			check_directory(argv[i], argv[2]);
	}
	return 0;
}
