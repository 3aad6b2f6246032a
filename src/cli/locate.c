#include "cli/locate.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "lib/uroce/liburoce-preload.so"

int find_library(char *path, size_t size, struct reason *reason)
{
	char prefix[PATH_MAX];

	if (!realpath("/proc/self/exe", prefix))
		return because(reason, ENOENT,
			       "cannot find this program's own path: %m; mount /proc");
	for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
		*strrchr(prefix, '/') = '\0';
	if (snprintf(path, size, "%s/" LIBRARY, prefix) < (int)size && !access(path, R_OK))
		return 0;
	return because(reason, ENOENT,
		       "cannot read %.200s/" LIBRARY
		       "; keep bin/ and lib/ together, as `make install` does",
		       prefix);
}

int check_provider(struct reason *reason)
{
	glob_t matches;
	int result = glob("/usr/{,local/}lib{,64,/*}/{,libibverbs/}librxe-rdmav*.so", GLOB_BRACE,
			  NULL, &matches);

	globfree(&matches);
	if (!result && !(access("/etc/libibverbs.d/rxe.driver", R_OK) &&
			 access("/usr/local/etc/libibverbs.d/rxe.driver", R_OK)))
		return 0;
	return because(reason, ENOENT,
		       "libibverbs has no rxe provider; install the ibverbs-providers package");
}
