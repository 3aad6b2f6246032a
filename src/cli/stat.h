/* uroce stat: the counters of the devices, of a process or of a QP. */
#pragma once

int command_stat(int argc, char **argv);
