#include "src/process/demangle.h"

#include <glib.h>
#include <setjmp.h>
#include <string.h>
#include <xxhash.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Fedora */
#endif

/* The demangler's stack use grows with its input, and its output can grow exponentially. */
#define MAX_MANGLED 8192
#define MAX_DEMANGLED 65536

#define FORTRAN_MODULE "_MOD_"

enum suffix_kind {
    RENAMED,
    CLONE,
    REGION,
};

static const struct {
    const char *text;
    bool numbered;
    enum suffix_kind kind;
} suffixes[] = {
    {".cold", false, CLONE},          {".part.", true, CLONE},
    {".isra.", true, CLONE},          {".constprop.", true, CLONE},
    {".specialized.", true, CLONE},   {".lto_priv.", true, RENAMED},
    {".llvm.", true, RENAMED},        {".__uniq.", true, RENAMED},
    {".localalias", false, RENAMED},  {"._omp_fn.", true, REGION},
    {"._omp_cpyfn.", true, REGION},   {"._loopfn.", true, REGION},
    {".omp_outlined", false, REGION}, {".omp_outlined_debug__", false, REGION},
};

/* LLVM has used capital hex digits. A Go method such as "part.Close" is no number. */
static bool ends_suffix(const char *rest, bool numbered)
{
    size_t digits = numbered ? strspn(rest, "0123456789ABCDEF") : 0;

    return numbered == (digits > 0) && strchr(".@", rest[digits]);
}

struct pt_symbol_parts pt_symbol_split(const char *symbol)
{
    struct pt_symbol_parts parts = {.stem = strchrnul(symbol, '@') - symbol};

    for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
        for (size_t i = 0; dot > symbol && i < G_N_ELEMENTS(suffixes); i++) {
            size_t length = strlen(suffixes[i].text);

            if (strncmp(dot, suffixes[i].text, length) != 0 || dot[-1] == '.')
                continue;
            if (ends_suffix(dot + length, suffixes[i].numbered)) {
                parts.stem = MIN(parts.stem, (size_t)(dot - symbol));
                parts.is_clone |= suffixes[i].kind != RENAMED;
                parts.is_region |= suffixes[i].kind == REGION;
            }
        }
    }
    parts.is_region |= pt_symbol_is_nameless_region(symbol);
    return parts;
}

bool pt_symbol_is_nameless_region(const char *symbol)
{
    return symbol[0] == '.' && (g_str_has_prefix(symbol, ".omp_outlined.") ||
                                g_str_has_prefix(symbol, ".omp_task_entry."));
}

bool pt_symbol_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

bool pt_symbol_may_be_private(const char *symbol)
{
    if (!pt_symbol_is_mangled(symbol))
        return true;
    for (const char *mark = symbol; (mark = strchr(mark + 1, 'L'));) {
        if (g_ascii_isdigit(mark[1]))
            return true;
    }
    return strstr(symbol, "_GLOBAL__N") || strstr(symbol, "$_");
}

struct output {
    GString *text;
    jmp_buf too_long;
};

static void append(const char *text, size_t length, void *user)
{
    struct output *output = user;

    if (output->text->len + length > MAX_DEMANGLED)
        longjmp(output->too_long, 1);
    g_string_append_len(output->text, text, length);
}

typedef int demangler(const char *symbol, int options, demangle_callbackref write, void *user);

static bool run(demangler *demangle, const char *stem, int options, struct output *output)
{
    if (setjmp(output->too_long))
        return false;
    return demangle(stem, options, append, output);
}

/* NULL unless @demangle understands the stem of @symbol. */
static GString *attempt(demangler *demangle, const char *symbol, int options)
{
    if (!pt_symbol_is_mangled(symbol))
        return NULL;

    g_autofree char *stem = g_strndup(symbol, pt_symbol_split(symbol).stem);
    struct output output = {.text = g_string_new("")};
    if (strlen(stem) <= MAX_MANGLED && run(demangle, stem, options, &output))
        return output.text;
    g_string_free(output.text, true);
    return NULL;
}

uint64_t pt_symbol_rust_instance(const char *symbol)
{
    g_autoptr(GString) name = attempt(rust_demangle_callback, symbol, DMGL_VERBOSE);

    return name ? XXH3_64bits(name->str, name->len) : 0;
}

/* The character that an escape of @length bytes, with both its dollar signs, stands for; or 0. */
static gunichar rust_escape(const char *escape, size_t length)
{
    static const char *const known[] = {"$SP$@", "$BP$*", "$RF$&", "$LT$<",
                                        "$GT$>", "$LP$(", "$RP$)", "$C$,"};

    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (strncmp(escape, known[i], length) == 0)
            return (unsigned char)known[i][length];
    }
    if (escape[1] != 'u' || length > 9 || strspn(escape + 2, "0123456789abcdef") != length - 3)
        return 0;

    gunichar character = g_ascii_strtoull(escape + 2, NULL, 16);
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) ? character : 0;
}

/* libiberty leaves the rest of a legacy name's part as it is from its first escape beyond ASCII. */
static char *finish_unescaping(const char *rest)
{
    GString *name = g_string_new("");

    while (*rest) {
        const char *end = *rest == '$' ? strchr(rest + 1, '$') : NULL;
        gunichar character = end ? rust_escape(rest, end + 1 - rest) : 0;

        if (character) {
            g_string_append_unichar(name, character);
            rest = end + 1;
        } else if (g_str_has_prefix(rest, "..")) {
            g_string_append(name, "::");
            rest += 2;
        } else {
            g_string_append_c(name, *rest++);
        }
    }
    return g_string_free(name, false);
}

/* gfortran's __module_MOD_name. It writes both parts in lower case. */
static char *without_fortran_mangling(char *stem)
{
    const char *mark = g_str_has_prefix(stem, "__") ? strstr(stem, FORTRAN_MODULE) : NULL;
    const char *own = mark ? mark + strlen(FORTRAN_MODULE) : NULL;

    if (!mark || !g_ascii_islower(stem[2]) || !(g_ascii_islower(*own) || *own == '_'))
        return stem;

    char *name = g_strdup_printf("%.*s::%s", (int)(mark - stem - 2), stem + 2, own);
    g_free(stem);
    return name;
}

static void erase_abi_tags(GString *name)
{
    for (char *tag; (tag = strstr(name->str, "[abi:")) && strchr(tag, ']');)
        g_string_erase(name, tag - name->str, strchr(tag, ']') + 1 - tag);
}

char *pt_demangle_name(const char *symbol)
{
    /* Rust goes first, since its older scheme is valid C++ too. */
    GString *name = attempt(rust_demangle_callback, symbol, 0);

    if (name && symbol[1] == 'Z' && strchr(name->str, '$')) {
        g_autofree char *escaped = g_string_free(name, false);

        return finish_unescaping(escaped);
    }
    if (!name)
        name = attempt(cplus_demangle_v3_callback, symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
    if (!name)
        return without_fortran_mangling(g_strndup(symbol, pt_symbol_split(symbol).stem));
    erase_abi_tags(name);
    return g_string_free(name, false);
}

char *pt_demangle_signature(const char *symbol)
{
    GString *signature = pt_symbol_rust_instance(symbol)
                             ? NULL
                             : attempt(cplus_demangle_v3_callback, symbol,
                                       DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);

    return signature ? g_string_free(signature, false) : g_strdup("");
}

char *pt_demangle_scope(const char *symbol)
{
    g_autofree char *local = g_strdup_printf("_ZZ%sE1x", symbol + 2);
    g_autofree char *name = pt_demangle_name(local);

    return g_str_has_suffix(name, "::x") ? g_strndup(name, strlen(name) - strlen("::x")) : NULL;
}

char *pt_demangle_variable(const char *symbol)
{
    char *name = pt_demangle_name(symbol);
    char *dot = strrchr(name, '.');

    if (dot && dot > name && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
    return name;
}
