/* `uroce host`, `uroce partition` and `uroce heal`. */
#pragma once

int command_host(int argc, char **argv);
int command_partition(int argc, char **argv);
int command_heal(int argc, char **argv);
