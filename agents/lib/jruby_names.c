#include "agents/lib/jruby_names.h"

#include <glib.h>

#define COMPILED "RUBY$"

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}

/* A name with characters that the JVM forbids starts with \= and has those escaped. */
static char *unescape(const char *name, size_t length)
{
    static const char escapes[] = "^_{}|,?!%-";
    static const char meanings[] = "<>[]/.;:$\\";

    if (!g_str_has_prefix(name, "\\="))
        return g_strndup(name, length);

    GString *text = g_string_new(NULL);
    for (size_t i = 2; i < length; i++) {
        const char *escape =
            name[i] == '\\' && i + 1 < length ? strchr(escapes, name[i + 1]) : NULL;

        g_string_append_c(text, escape ? meanings[escape - escapes] : name[i]);
        i += escape != NULL;
    }
    return g_string_free(text, false);
}

/* @rest is "NAME$NUMBER", perhaps with "$varargs" after it. */
static char *scope_name(const char *rest)
{
    size_t length = strlen(rest) - (g_str_has_suffix(rest, "$varargs") ? strlen("$varargs") : 0);
    size_t end = length;

    while (end && g_ascii_isdigit(rest[end - 1]))
        end--;
    return unescape(rest, end && end < length && rest[end - 1] == '$' ? end - 1 : length);
}

static char *compiled_name(const char *scope)
{
    static const struct {
        const char *kind, *before, *after;
    } kinds[] = {{"method$", "", ""},
                 {"block$", "block in ", ""},
                 {"class$", "<class:", ">"},
                 {"module$", "<module:", ">"}};

    if (g_str_has_prefix(scope, "script"))
        return g_strdup("<main>");
    if (g_str_has_prefix(scope, "metaclass"))
        return g_strdup("singleton class");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_str_has_prefix(scope, kinds[i].kind)) {
            g_autofree char *name = scope_name(scope + strlen(kinds[i].kind));

            return g_strconcat(kinds[i].before, name, kinds[i].after, NULL);
        }
    }
    return NULL;
}

char *pt_jruby_name(const char *class_name, const char *method)
{
    /* The form with $varargs only unpacks the arguments for the method itself. */
    if (g_str_has_prefix(method, COMPILED))
        return g_str_has_suffix(method, "$varargs") ? NULL
                                                    : compiled_name(method + strlen(COMPILED));
    if (!g_str_has_prefix(class_name, "org/jruby/") || !g_str_has_prefix(method, "INTERPRET_"))
        return NULL;

    g_autofree char *kind = g_ascii_strdown(method + strlen("INTERPRET_"), -1);
    return g_strdup_printf("[interpreted %s]", kind);
}

bool pt_jruby_is_glue(const char *class_name, const char *method, const char *source_file)
{
    static const char *const machinery[] = {
        "org/jruby/ir/",  "org/jruby/runtime/", "org/jruby/internal/runtime/", "org/jruby/gen/",
        "org/jruby/Main", "org/jruby/Ruby$",    "com/headius/invokebinder/",   NULL};
    static const char *const helpers[] = {"invokeOther", "invokeSelf", "invokeSuper", COMPILED,
                                          NULL};

    if (source_file && g_str_has_suffix(source_file, ".rb"))
        return true;
    if (has_any_prefix(method, helpers))
        return strpbrk(method, ":$");
    return has_any_prefix(class_name, machinery) || strstr(class_name, "$INVOKER$") ||
           (g_str_equal(class_name, "org/jruby/Ruby") && g_str_has_prefix(method, "run"));
}
