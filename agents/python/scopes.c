#include "agents/python/scopes.h"

#include <stdbool.h>
#include <string.h>

#define DEEPEST_NESTING 100 /* as in Python */
#define LONGEST_NAME 256
#define TAB_WIDTH 8

struct source_scope {
    char *name;
    int32_t parent; /* its index, or -1 */
    bool is_class;
    uint32_t nesting;
    size_t indent;
    uint32_t first_line; /* that of its first decorator, if it has one */
    uint32_t keyword_line;
    uint32_t body_line;
    uint32_t last_line;
};

struct scanner {
    const char *at;
    uint32_t line;
};

static char take(struct scanner *scanner)
{
    char taken = *scanner->at;

    scanner->at += taken != 0;
    scanner->line += taken == '\n';
    return taken;
}

/* It starts after the first @quote. A backslash guards a quote in raw strings too. */
static void skip_string(struct scanner *scanner, char quote)
{
    bool is_triple = scanner->at[0] == quote && scanner->at[1] == quote;

    scanner->at += is_triple ? 2 : 0;
    for (int quotes = 0; *scanner->at && quotes < (is_triple ? 3 : 1);) {
        char taken = take(scanner);

        quotes = taken == quote ? quotes + 1 : 0;
        if (taken == '\\')
            take(scanner);
    }
}

/* Moves to the newline that ends a logical line, and gives its last character that counts. */
static char skip_statement(struct scanner *scanner)
{
    char last = 0;

    for (int64_t brackets = 0; *scanner->at && (*scanner->at != '\n' || brackets > 0);) {
        char taken = take(scanner);

        if (taken == '#') {
            scanner->at += strcspn(scanner->at, "\n");
        } else if (taken == '\\') {
            scanner->at += *scanner->at == '\r';
            take(scanner);
        } else if (!g_ascii_isspace(taken)) {
            last = taken;
            brackets += !!strchr("([{", taken) - !!strchr(")]}", taken);
            if (taken == '"' || taken == '\'')
                skip_string(scanner, taken);
        }
    }
    return last;
}

static size_t skip_indent(struct scanner *scanner)
{
    size_t indent = 0;

    for (; *scanner->at && strchr(" \t\f\r", *scanner->at); scanner->at++) {
        if (*scanner->at == '\t')
            indent += TAB_WIDTH - indent % TAB_WIDTH;
        else
            indent = *scanner->at == ' ' ? indent + 1 : 0;
    }
    return indent;
}

static bool skip_keyword(struct scanner *scanner, const char *keyword)
{
    size_t length = strlen(keyword);
    size_t spaces = strncmp(scanner->at, keyword, length) ? 0 : strspn(scanner->at + length, " \t");

    scanner->at += spaces ? length + spaces : 0;
    return spaces;
}

/* NULL unless a class or a function is defined here. */
static char *take_definition(struct scanner *scanner, bool *is_class)
{
    skip_keyword(scanner, "async");
    *is_class = skip_keyword(scanner, "class");
    if (!*is_class && !skip_keyword(scanner, "def"))
        return NULL;
    return g_strndup(scanner->at, MIN(strcspn(scanner->at, " \t\r\n([:\\"), LONGEST_NAME));
}

static struct source_scope *scope_at(const GArray *scopes, int32_t index)
{
    return index < 0 ? NULL : &g_array_index(scopes, struct source_scope, index);
}

static void clear_scope(void *scope)
{
    g_free(((struct source_scope *)scope)->name);
}

GArray *pt_python_scan_scopes(const char *source)
{
    GArray *scopes = g_array_new(false, false, sizeof(struct source_scope));
    int32_t open = -1;
    uint32_t decorated_from = 0;

    g_array_set_clear_func(scopes, clear_scope);
    for (struct scanner scanner = {source, 1}; *scanner.at; take(&scanner)) {
        struct source_scope scope = {.indent = skip_indent(&scanner), .last_line = UINT32_MAX};

        if (strchr("#\n", *scanner.at)) {
            skip_statement(&scanner);
            continue;
        }
        for (; open >= 0 && scope.indent <= scope_at(scopes, open)->indent;
             open = scope_at(scopes, open)->parent)
            scope_at(scopes, open)->last_line = scanner.line - 1;
        scope.parent = open;
        scope.nesting = open < 0 ? 0 : scope_at(scopes, open)->nesting + 1;
        scope.keyword_line = scanner.line;
        scope.first_line = decorated_from ?: scanner.line;
        decorated_from = *scanner.at == '@' ? scope.first_line : 0;
        if (scope.nesting < DEEPEST_NESTING)
            scope.name = take_definition(&scanner, &scope.is_class);

        bool body_is_below = skip_statement(&scanner) == ':';
        scope.body_line = body_is_below ? scanner.line + 1 : scope.keyword_line;
        if (scope.name)
            open = (int32_t)g_array_append_val(scopes, scope)->len - 1;
    }
    return scopes;
}

static char *name_within(const GArray *scopes, int32_t index, const char *name)
{
    GString *qualified = g_string_new(name);

    for (const struct source_scope *outer; (outer = scope_at(scopes, index));
         index = outer->parent) {
        g_string_prepend(qualified, outer->is_class ? "." : ".<locals>.");
        g_string_prepend(qualified, outer->name);
    }
    return g_string_free(qualified, false);
}

char *pt_python_qualify(const GArray *scopes, const char *name, uint32_t first_line)
{
    bool is_expression = *name == '<' && !g_str_equal(name, "<module>");

    for (int32_t i = (int32_t)scopes->len; i-- > 0;) {
        const struct source_scope *scope = scope_at(scopes, i);

        if (is_expression && first_line >= scope->body_line && first_line <= scope->last_line)
            return name_within(scopes, i, name);
        if (first_line >= scope->first_line && first_line <= scope->keyword_line &&
            g_str_equal(scope->name, name))
            return name_within(scopes, scope->parent, name);
    }
    return NULL;
}
