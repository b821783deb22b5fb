#include "agents/lib/java_names.h"

#include <glib.h>

/* In each, what follows \K is dropped. Packages may be parted by dots or by slashes. */
static const char unstable_parts[] =
    "[+/]0x[0-9a-f]+\\b"                              /* any hidden class */
    "|\\$\\$Lambda\\K\\$\\d+"                         /* up to JDK 20 */
    "|jdk[./]proxy\\K\\d+|\\$Proxy\\K\\d+\\b"         /* java.lang.reflect.Proxy */
    "|jdk[./]MHProxy\\K\\d+"                          /* MethodHandleProxies */
    "|\\breflect[./]Generated\\w+?Accessor\\K\\d+\\b" /* reflection */
    "|\\$\\$\\w*CGLIB\\K\\$\\$[0-9a-f]+(_\\d+)?\\b"   /* cglib and Spring */
    "|\\$\\$\\w+ByGuice\\K\\$\\$[0-9a-f]+\\b"         /* Guice */
    "|\\$(ByteBuddy|MockitoMock|HibernateProxy|auxiliary)\\K\\$[0-9A-Za-z]{7,}\\b"
    "|_\\$\\$_jvst\\K[0-9a-f]+_[0-9a-f]+\\b" /* Javassist */
    "|\\bjruby[./]gen[./]\\w*?Impl\\K\\d+\\b";

char *pt_java_stable_text(const char *text)
{
    static GRegex *pattern;

    if (g_once_init_enter(&pattern))
        g_once_init_leave(&pattern,
                          g_regex_new(unstable_parts, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL));
    /* Each has a digit, or two dollar signs. */
    if (!strpbrk(text, "0123456789") && strchr(text, '$') == strrchr(text, '$'))
        return g_strdup(text);
    return g_regex_replace_literal(pattern, text, -1, 0, "", 0, NULL) ?: g_strdup(text);
}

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

char *pt_java_class_name(const char *class_name)
{
    g_autofree char *stable = pt_java_stable_text(class_name);
    GString *name = g_string_new(NULL);

    if (*stable == '[')
        append_type(name, stable);
    else
        append_dotted(name, stable, strlen(stable));
    return g_string_free(name, false);
}

static char *signature_of(const char *name, const char *descriptor, uint32_t digest)
{
    g_autoptr(GString) parameters = g_string_new(NULL);
    GString *text = g_string_new(NULL);
    const char *next = descriptor + (*descriptor == '(');

    while (*next && *next != ')')
        next = append_type(g_string_append(parameters, parameters->len ? ", " : ""), next);
    append_type(text, next + (*next == ')'));
    g_string_append_printf(text, " %s(%s)", name, parameters->str);
    if (digest)
        g_string_append_printf(text, " #%08x", digest);
    return g_string_free(text, false);
}

struct pt_java_name pt_java_name(const char *class_name, const char *method, const char *descriptor,
                                 const char *source_file, uint32_t digest)
{
    g_autofree char *stable_class = pt_java_stable_text(class_name);
    g_autofree char *stable_descriptor = pt_java_stable_text(descriptor);
    const char *slash = strrchr(class_name, '/');
    GString *name = g_string_new(NULL);

    append_dotted(name, stable_class, strlen(stable_class));
    g_string_append_printf(name, ".%s", method);

    struct pt_java_name result = {.signature = signature_of(name->str, stable_descriptor, digest),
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
