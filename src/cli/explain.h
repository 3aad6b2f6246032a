/* uroce explain: what one counter means, or what is wrong with the devices. */
#pragma once

int command_explain(int argc, char **argv);
