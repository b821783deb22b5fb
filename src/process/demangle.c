#include "src/process/demangle.h"

#include <glib.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

/* The demangler's stack use grows with its input, and its output can grow exponentially. */
#define MAX_MANGLED 8192
#define MAX_DEMANGLED 65536

static const struct {
    const char *text;
    bool numbered;
    bool is_clone;
} suffixes[] = {
    {".cold", false, true},      {".part.", true, true},        {".isra.", true, true},
    {".constprop.", true, true}, {".specialized.", true, true}, {".lto_priv.", true, false},
    {".llvm.", true, false},     {".__uniq.", true, false},     {".localalias", false, false},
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
                parts.is_clone |= suffixes[i].is_clone;
            }
        }
    }
    return parts;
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
    if (!g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(symbol, "_R"))
        return NULL;

    g_autofree char *stem = g_strndup(symbol, pt_symbol_split(symbol).stem);
    struct output output = {.text = g_string_new("")};
    if (strlen(stem) <= MAX_MANGLED && run(demangle, stem, options, &output))
        return output.text;
    g_string_free(output.text, true);
    return NULL;
}

bool pt_symbol_is_rust(const char *symbol)
{
    g_autoptr(GString) name = attempt(rust_demangle_callback, symbol, 0);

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

    if (!name)
        name = attempt(cplus_demangle_v3_callback, symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
    if (!name)
        return g_strndup(symbol, pt_symbol_split(symbol).stem);
    erase_abi_tags(name);
    return g_string_free(name, false);
}

char *pt_demangle_signature(const char *symbol)
{
    GString *signature = pt_symbol_is_rust(symbol)
                             ? NULL
                             : attempt(cplus_demangle_v3_callback, symbol,
                                       DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);

    return signature ? g_string_free(signature, false) : g_strdup("");
}
