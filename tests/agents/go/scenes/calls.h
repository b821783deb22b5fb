/* The C functions that the scenes call. */
#pragma once

void c_shared(int turns);
void c_first(int turns);
void c_second(int turns);
void c_outer(void);
void c_inner(void);
void c_run_thread(void);
