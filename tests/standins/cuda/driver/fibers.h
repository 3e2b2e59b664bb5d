/* A kernel's threads as coroutines. */
#pragma once

#include <stdbool.h>

enum { MOST_FIBERS = 768 };

/* Makes that many, none of which has begun. Any that an earlier call left unfinished are dropped.
 */
void fibers_prepare(void (*body)(const void *context, int fiber), const void *context, int count);
/* Runs one until it yields. False once it has finished. */
bool fiber_resume(int number);
void fiber_yield(void);
/* -1 outside any. */
int fiber_running(void);
