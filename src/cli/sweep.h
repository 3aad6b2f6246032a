#pragma once

int command_sweep(int argc, char **argv);
