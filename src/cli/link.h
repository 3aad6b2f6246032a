/* `uroce link`. */
#pragma once

int command_link(int argc, char **argv);
