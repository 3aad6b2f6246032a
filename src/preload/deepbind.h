/* A library that is loaded with RTLD_DEEPBIND looks in libc before it looks in a preload. */
#pragma once

/* Points libc's own symbols at our wrappers, for every library that is bound from now on. */
void deepbind_prepare(void);
