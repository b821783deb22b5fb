/* The grammar of -e. Nothing here knows which events exist. */
#pragma once

#include <stdint.h>

#include "src/base/error.h"

#define PT_MAX_EVENTS 256
#define PT_MAX_EVENT_LENGTH 1024

struct pt_list_item {
    char *text;          /* as typed, less the spaces */
    char *inherited;     /* the modifiers after its group's closing brace, or NULL */
    bool grouped;        /* stands between braces */
    bool follows_leader; /* and not first */
};

/* Splits "a,{b,c}:u" into a new array of struct pt_list_item, which has at least one. */
struct pt_error *pt_list_split(const char *list, GPtrArray **items);

/* One event: BASE[:MODIFIERS][/TERM,.../[MODIFIERS]] */
struct pt_spelling {
    char *head;      /* all that precedes the terms */
    char *base;      /* the head without its modifiers */
    char **terms;    /* NULL when there are no slashes */
    char *modifiers; /* their letters, from both places; may be empty */
};

typedef struct pt_spelling pt_spelling;

/* *spelling starts zeroed, and is cleared by the caller whatever the result. */
struct pt_error *pt_spelling_parse(const char *text, struct pt_spelling *spelling);
void pt_spelling_clear(struct pt_spelling *spelling);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_spelling, pt_spelling_clear)

/* Whether any of @letters is among the modifiers. */
bool pt_spelling_has(const struct pt_spelling *spelling, const char *letters);

/* The value in "KEY=VALUE", "" for a bare KEY, or NULL when @term has another key. */
const char *pt_term_value(const char *term, const char *key);

/* Whether @term is one that every event takes: period, freq or name. */
bool pt_is_common_term(const char *term);

/* Decimal, or hexadecimal after 0x. */
bool pt_parse_number(const char *text, uint64_t *number);

/* The kernel's number for a raw event, as in r01c2. */
bool pt_parse_raw(const char *text, uint64_t *config);

bool pt_same_name(const char *one, const char *other); /* in any letter case */
bool pt_name_starts(const char *name, const char *prefix);

/* Makes the error for @letters, which follow @event and are no modifiers. */
struct pt_error *pt_bad_modifier(const char *event, const char *letters);
