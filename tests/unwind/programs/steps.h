/* A test follows each instruction from the first of these to the second, in the same function. */
#pragma once

/* This is "int $3" in its long form, since the short one is taken for the end of the code. */
#define BREAKPOINT() __asm__ volatile(".byte 0xcd, 3" ::: "memory")
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define FRAME __attribute__((noinline))
