/* Shared by the programs whose call chains are known, and by their test. */
#pragma once

/* A function that keeps its name and its own frame. */
#ifdef __clang__
#define FRAME static __attribute__((noinline, used))
#else
#define FRAME static __attribute__((noipa))
#endif

#define ESCAPE(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")

/* Together they exceed the largest stack copy that the kernel makes. */
#define RECURSION_DEPTH 200
#define RECURSION_FRAME_SIZE 512
