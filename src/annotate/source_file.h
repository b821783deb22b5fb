/* A source file that is read forwards, line by line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct pt_source_file {
    char *bytes;
    const char *next;
    const char *end;
    uint32_t next_number;
    int64_t modified; /* in seconds since 1970 */
};

/* False, with nothing to deinitialise, unless @path is a regular file of up to 64 MiB. errno is
 * then EACCES if it is closed to us, or to the @user who named it. */
bool pt_source_file_init(struct pt_source_file *source, const char *path, uid_t user);
void pt_source_file_deinit(struct pt_source_file *source);

/* Line @number, which is at least next_number, as UTF-8 with tabs expanded; NULL past the end.
 * The caller frees it. */
char *pt_source_file_line(struct pt_source_file *source, uint32_t number);
