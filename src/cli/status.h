/* uroce status: the devices, and who uses them. */
#pragma once

int command_status(int argc, char **argv);
