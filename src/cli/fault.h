/* `uroce fault`. */
#pragma once

int command_fault(int argc, char **argv);
