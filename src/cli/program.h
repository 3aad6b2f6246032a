/* What the preloaded library needs to know about the program that `uroce run` starts. */
#pragma once

/* Warns if the command's program is of a kind that ignores LD_PRELOAD. */
void program_warn_if_no_preload(const char *command);
