#include "agents/hotspot/java_names.h"

#include <glib.h>

static void append_dotted(GString *text, const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        g_string_append_c(text, name[i] == '/' ? '.' : name[i]);
}

/* Returns what follows the type. */
static const char *append_type(GString *text, const char *type)
{
    static const char letters[] = "BCDFIJSVZ";
    static const char *const primitives[] = {"byte", "char",  "double", "float",  "int",
                                             "long", "short", "void",   "boolean"};
    size_t dimensions = strspn(type, "[");
    const char *next = type + dimensions;

    if (*next == 'L') {
        size_t length = strcspn(++next, ";");

        append_dotted(text, next, length);
        next += length;
    } else if (*next && strchr(letters, *next)) {
        g_string_append(text, primitives[strchr(letters, *next) - letters]);
    }
    while (dimensions--)
        g_string_append(text, "[]");
    return *next ? next + 1 : next;
}

static char *signature_of(const char *name, const char *descriptor)
{
    g_autoptr(GString) parameters = g_string_new(NULL);
    GString *text = g_string_new(NULL);
    const char *next = descriptor + (*descriptor == '(');

    while (*next && *next != ')')
        next = append_type(g_string_append(parameters, parameters->len ? ", " : ""), next);
    append_type(text, next + (*next == ')'));
    g_string_append_printf(text, " %s(%s)", name, parameters->str);
    return g_string_free(text, false);
}

struct pt_java_name pt_java_name(const char *class_name, const char *method, const char *descriptor,
                                 const char *source_file)
{
    /* A hidden class has its address in its name, which would differ from run to run. */
    const char *address = strstr(class_name, "+0x");
    const char *slash = strrchr(class_name, '/');
    GString *name = g_string_new(NULL);

    append_dotted(name, class_name, address ? (size_t)(address - class_name) : strlen(class_name));
    g_string_append_printf(name, ".%s", method);

    struct pt_java_name result = {.signature = signature_of(name->str, descriptor),
                                  .glue = strstr(class_name, "$$Lambda") ||
                                          g_str_has_prefix(class_name, "java/lang/invoke/")};
    if (source_file) {
        int package_length = slash && !strchr(source_file, '/') ? (int)(slash + 1 - class_name) : 0;

        result.file = g_strdup_printf("%.*s%s", package_length, class_name, source_file);
    }
    result.name = g_string_free(name, false);
    return result;
}

void pt_java_name_clear(struct pt_java_name *name)
{
    g_free(name->name);
    g_free(name->signature);
    g_free(name->file);
}
