#pragma once

int command_wait(int argc, char **argv);
