#include "counters/events/syntax.h"

#define MODIFIER_LETTERS "ukhUKpPGHIDSe"
#define SPACES " \t\r\n"

bool pt_same_name(const char *one, const char *other)
{
    return !g_ascii_strcasecmp(one, other);
}

bool pt_name_starts(const char *name, const char *prefix)
{
    return !g_ascii_strncasecmp(name, prefix, strlen(prefix));
}

bool pt_parse_number(const char *text, uint64_t *number)
{
    bool hexadecimal = pt_name_starts(text, "0x");

    return g_ascii_string_to_unsigned(text + (hexadecimal ? 2 : 0), hexadecimal ? 16 : 10, 0,
                                      UINT64_MAX, number, NULL);
}

bool pt_parse_raw(const char *text, uint64_t *config)
{
    if (pt_name_starts(text, "r0x"))
        return pt_parse_number(text + 1, config);
    return pt_name_starts(text, "r") &&
           g_ascii_string_to_unsigned(text + 1, 16, 0, UINT64_MAX, config, NULL);
}

const char *pt_term_value(const char *term, const char *key)
{
    if (!pt_name_starts(term, key))
        return NULL;
    term += strlen(key);
    if (*term == '=')
        return term + 1;
    return *term ? NULL : term;
}

bool pt_is_common_term(const char *term)
{
    return pt_term_value(term, "period") || pt_term_value(term, "freq") ||
           pt_term_value(term, "name");
}

static bool are_modifiers(const char *letters)
{
    return *letters && !letters[strspn(letters, MODIFIER_LETTERS)];
}

struct pt_error *pt_bad_modifier(const char *event, const char *letters)
{
    return pt_error_as_usage(
        pt_error_advise(pt_error_create("'%s' after %s is not a modifier", letters, event),
                        "use u (user), k (kernel), h (hypervisor), G (guest), H (host), "
                        "I (not idle), p to ppp (precise), D (pinned), e (exclusive) or "
                        "S (read the group)"));
}

static struct pt_error *malformed(const char *problem)
{
    return pt_error_as_usage(
        pt_error_advise(pt_error_create("the list of events %s", problem),
                        "write it like -e 'page-faults,{cycles,instructions}:u,cpu/event=0x3c/'"));
}

/* The slash in mem:ADDRESS/8 gives a length, and has no partner. */
static bool opens_terms(const char *event, const char *slash)
{
    return *slash == '/' && !(pt_name_starts(event, "mem:") && g_ascii_isdigit(slash[1]));
}

/* Spaces part two events, unless they stand beside what joins the pieces of one. */
static bool spaces_end_word(const GString *word, const char *spaces)
{
    char next = spaces[strspn(spaces, SPACES)];

    return word->len && !strchr(":=", word->str[word->len - 1]) && !strchr(":=/", next);
}

static char *take_word(const char **cursor)
{
    GString *word = g_string_new(NULL);
    bool in_terms = false;
    const char *at = *cursor;

    for (; *at && (in_terms || !strchr(",{}", *at)); at++) {
        if (!strchr(SPACES, *at)) {
            in_terms ^= in_terms ? *at == '/' : opens_terms(word->str, at);
            g_string_append_c(word, *at);
        } else if (!in_terms && spaces_end_word(word, at)) {
            break;
        }
    }
    *cursor = at;
    return g_string_free(word, false);
}

static void destroy_item(void *data)
{
    struct pt_list_item *item = data;

    g_free(item->text);
    g_free(item->inherited);
    g_free(item);
}

/* *cursor stands after the closing brace of the group that begins at items[first]. */
static struct pt_error *close_group(const char **cursor, GPtrArray *items, size_t first)
{
    if (first == items->len)
        return malformed("has an empty group");
    *cursor += strspn(*cursor, SPACES);
    if (**cursor != ':')
        return NULL;

    g_autofree char *word = take_word(cursor);
    if (!are_modifiers(word + 1))
        return pt_bad_modifier("a group", word + 1);
    for (size_t i = first; i < items->len; i++)
        ((struct pt_list_item *)items->pdata[i])->inherited = g_strdup(word + 1);
    return NULL;
}

static struct pt_error *take_item(const char **cursor, GPtrArray *items, ssize_t group)
{
    struct pt_list_item *item = g_new0(struct pt_list_item, 1);

    item->text = take_word(cursor);
    item->grouped = group >= 0;
    item->follows_leader = item->grouped && items->len > group;
    g_ptr_array_add(items, item);
    if (items->len > PT_MAX_EVENTS)
        return malformed("has more than " G_STRINGIFY(PT_MAX_EVENTS) " entries");
    if (strlen(item->text) > PT_MAX_EVENT_LENGTH)
        return malformed("has a name of more than " G_STRINGIFY(PT_MAX_EVENT_LENGTH) " bytes");
    return NULL;
}

static struct pt_error *take_items(const char *at, GPtrArray *items)
{
    ssize_t group = -1; /* where the open group begins */
    struct pt_error *error = NULL;

    while (!error && *(at += strspn(at, SPACES ","))) {
        if (*at == '{') {
            if (group >= 0)
                return malformed("has a group inside a group");
            at++;
            group = items->len;
        } else if (*at == '}') {
            if (group < 0)
                return malformed("has a '}' without a '{'");
            at++;
            error = close_group(&at, items, group);
            group = -1;
        } else {
            error = take_item(&at, items, group);
        }
    }
    if (!error && group >= 0)
        return malformed("has a '{' without a '}'");
    return error || items->len ? error : malformed("is empty");
}

struct pt_error *pt_list_split(const char *list, GPtrArray **items)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(destroy_item);
    g_autoptr(GString) plain = g_string_new(list);

    /* Names that are pasted from a vendor's manual bring no-break spaces along. */
    g_string_replace(plain, "\u00a0", " ", 0);
    struct pt_error *error = take_items(plain->str, found);
    if (!error)
        *items = g_steal_pointer(&found);
    return error;
}

/* Moves each ":MODIFIERS" from the end of @text to @letters. */
static void strip_modifiers(char *text, GString *letters)
{
    for (char *colon; (colon = strrchr(text, ':')) && are_modifiers(colon + 1); *colon = '\0')
        g_string_append(letters, colon + 1);
}

static struct pt_error *parse_terms(const char *slash, struct pt_spelling *spelling,
                                    GString *letters)
{
    const char *end = strchr(slash + 1, '/');

    if (!end)
        return malformed("has a '/' without its closing '/'");

    g_autofree char *terms = g_strndup(slash + 1, end - slash - 1);
    g_autofree char *tail = g_strdup(end + 1);
    spelling->terms = g_strsplit(terms, ",", -1);
    strip_modifiers(tail, letters);
    if (*tail && !are_modifiers(tail))
        return pt_bad_modifier(spelling->head, tail + (*tail == ':'));
    g_string_append(letters, tail);
    return NULL;
}

struct pt_error *pt_spelling_parse(const char *text, struct pt_spelling *spelling)
{
    GString *letters = g_string_new(NULL);
    const char *slash = text;

    while (*slash && !opens_terms(text, slash))
        slash++;
    spelling->head = g_strndup(text, slash - text);
    spelling->base = g_strdup(spelling->head);
    strip_modifiers(spelling->base, letters);

    struct pt_error *error = *slash ? parse_terms(slash, spelling, letters) : NULL;
    /* Capitals that mean nothing of their own are read as small letters: CYCLES:UPP. */
    g_string_replace(letters, "U", "u", 0);
    g_string_replace(letters, "K", "k", 0);
    g_string_replace(letters, "PPP", "ppp", 0);
    g_string_replace(letters, "PP", "pp", 0);
    spelling->modifiers = g_string_free(letters, false);
    return error;
}

void pt_spelling_clear(struct pt_spelling *spelling)
{
    g_free(spelling->head);
    g_free(spelling->base);
    g_strfreev(spelling->terms);
    g_free(spelling->modifiers);
}

bool pt_spelling_has(const struct pt_spelling *spelling, const char *letters)
{
    return strpbrk(spelling->modifiers, letters);
}
