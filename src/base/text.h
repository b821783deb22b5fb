/* Text for people: names made safe to print, and short numbers. */
#pragma once

#include <stdint.h>

/* A copy of @text that is valid UTF-8, with '?' for each control or direction-changing
 * character. The caller frees it. */
char *pt_text_printable(const char *text);

/* @words as they would be typed for a shell. The caller frees it. */
char *pt_text_command(char *const *words);

/* Returned by value, so that it can stand among printf's arguments. */
struct pt_short_text {
    char text[24];
};

struct pt_short_text pt_text_count(double count);          /* 987, 12.3k, 4.56M */
struct pt_short_text pt_text_duration(double nanoseconds); /* 250us, 12.3ms, 4.56s */
struct pt_short_text pt_text_bytes(double bytes);          /* 512 B, 12.3 KiB */
