#include "verbs/amendment.h"

THREAD_LOCAL struct amendment amendment;
