/*
 * The check `unacked-events`. libibverbs and librdmacm count acknowledgements themselves, and wait
 * for them after the destruction, on a condition inside their own object. We look for that wait,
 * since another thread may rightly be about to end it.
 */
#pragma once

#include "base/util.h"

/* For a process that has just attached. */
void acknowledgements_init(void);
/* `element` is the library's pointer to the object. */
void acknowledgements_note_event(uint64_t element);
/* `call` names the destroying call, and must stay. */
void acknowledgements_note_destruction(uint64_t element, uint32_t events, const char *call);
/* For the watchdog. */
void acknowledgements_check(uint64_t now);
