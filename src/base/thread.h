/* Background threads, which leave signals to the main one. */
#pragma once

#include <pthread.h>

/* @name has at most 15 bytes. Running out of threads ends the program, as running out of memory
 * does. The caller joins the thread. */
pthread_t pt_thread_start(const char *name, void *(*run)(void *), void *data);
