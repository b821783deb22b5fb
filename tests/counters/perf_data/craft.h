/* Records made by hand, for what no kernel or perf here writes. They belong to the current test. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdint.h>

#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})
#define PAIR(low, high) ((uint64_t)(high) << 32 | (uint32_t)(low))

/* The last word of a branch record. */
#define MISSED(cycles) ((uint64_t)(cycles) << 4 | 1)
#define PREDICTED(cycles) ((uint64_t)(cycles) << 4 | 2)

/* Eight bytes of @text, which is shorter than that, as one word. */
uint64_t text_word(const char *text);

struct perf_event_header *make_record(uint32_t type, uint16_t misc, const void *body, size_t size);

/* A piped file, with nothing in it yet. */
GByteArray *make_pipe(void);
void put_record(GByteArray *file, uint32_t type, uint16_t misc, const void *body, size_t size);
void put_attr(GByteArray *file, struct perf_event_attr attr, uint64_t id);
