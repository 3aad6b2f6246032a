/* uroce explain: what a counter or a completion status means, or what is wrong with the devices. */
#pragma once

int command_explain(int argc, char **argv);
