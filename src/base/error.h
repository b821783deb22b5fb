/* Errors as values. A function that can fail returns one, or NULL for success. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct pt_error {
    char *cause;  /* one line, lower case, no full stop */
    char *remedy; /* one line, with a command where one helps; may be NULL */
    bool usage;   /* the command line was wrong: exit with 2 rather than 1 */
};

typedef struct pt_error pt_error;

/* The caller owns the result. */
struct pt_error *pt_error_create(const char *cause_format, ...) G_GNUC_PRINTF(1, 2);

/* As pt_error_create, with ": " and the text of @os_errno after the cause. */
struct pt_error *pt_error_from_errno(int os_errno, const char *cause_format, ...)
    G_GNUC_PRINTF(2, 3);

/* These two change @error and return it, so that they nest around pt_error_create. */
struct pt_error *pt_error_advise(struct pt_error *error, const char *remedy_format, ...)
    G_GNUC_PRINTF(2, 3);
struct pt_error *pt_error_as_usage(struct pt_error *error);

/* @first, or @second if there is none. The one that is not returned is destroyed. */
struct pt_error *pt_error_first(struct pt_error *first, struct pt_error *second);

void pt_error_destroy(struct pt_error *error); /* NULL is fine */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_error, pt_error_destroy)
