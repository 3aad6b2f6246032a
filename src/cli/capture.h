/* `uroce capture`. */
#pragma once

int command_capture(int argc, char **argv);
