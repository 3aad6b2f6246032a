/* uroce top: throughput, the busiest QPs and errors, live. */
#pragma once

int command_top(int argc, char **argv);
