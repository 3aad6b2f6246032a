#pragma once

/* Makes a socket pair whose first end, the program's, has open()'s flags. */
int relay_socket_pair(int flags, int ends[2]);
