/* uroce doctor: whether this host can run uroce, and run it well. */
#pragma once

int command_doctor(int argc, char **argv);
