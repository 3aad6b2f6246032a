/* `uroce up` and `uroce down`. */
#pragma once

int command_up(int argc, char **argv);
int command_down(int argc, char **argv);
