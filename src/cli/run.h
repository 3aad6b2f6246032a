/* `uroce run`. */
#pragma once

int command_run(int argc, char **argv);
