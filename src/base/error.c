#include "src/base/error.h"

struct pt_error *pt_error_create(const char *cause_format, ...)
{
    struct pt_error *error = g_new0(struct pt_error, 1);
    va_list args;

    va_start(args, cause_format);
    error->cause = g_strdup_vprintf(cause_format, args);
    va_end(args);
    return error;
}

struct pt_error *pt_error_from_errno(int os_errno, const char *cause_format, ...)
{
    va_list args;

    va_start(args, cause_format);
    g_autofree char *what = g_strdup_vprintf(cause_format, args);
    va_end(args);
    return pt_error_create("%s: %s", what, g_strerror(os_errno));
}

struct pt_error *pt_error_advise(struct pt_error *error, const char *remedy_format, ...)
{
    va_list args;

    va_start(args, remedy_format);
    char *remedy = g_strdup_vprintf(remedy_format, args);
    va_end(args);
    g_free(error->remedy);
    error->remedy = remedy;
    return error;
}

struct pt_error *pt_error_as_usage(struct pt_error *error)
{
    error->usage = true;
    return error;
}

struct pt_error *pt_error_first(struct pt_error *first, struct pt_error *second)
{
    if (!first)
        return second;
    pt_error_destroy(second);
    return first;
}

void pt_error_destroy(struct pt_error *error)
{
    if (!error)
        return;
    g_free(error->cause);
    g_free(error->remedy);
    g_free(error);
}
