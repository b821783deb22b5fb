/* A page is one view, opened on one subject: its rows, its order and its selection. Enter stacks a
 * page on another, and Esc takes it off. */
#pragma once

#include "tui/console.h"
#include "tui/keys.h"
#include "tui/pen.h"
#include "tui/snapshot.h"

struct pt_column;
struct pt_page;
struct pt_screen;

enum pt_entry_kind {
    PT_ENTRY_HEADING, /* cannot be selected */
    PT_ENTRY_TEXT,
    PT_ENTRY_MORE, /* stands for rows that were left out */
    PT_ENTRY_NOT_SAMPLED,
    /* The id of each of these is a row of the profile's table of that name. */
    PT_ENTRY_FUNCTION,
    PT_ENTRY_THREAD,
    PT_ENTRY_PROCESS,
    PT_ENTRY_IMAGE,
    PT_ENTRY_DATUM,
    PT_ENTRY_METRIC,
    PT_ENTRY_FIELD, /* whose id is its datum */
    PT_ENTRY_CACHE_LINE,
};

/* A row. It borrows from the profile, the page and the page's snapshot. */
struct pt_entry {
    enum pt_entry_kind kind;
    uint32_t id;
    uint64_t key; /* the same at each refresh, so that the selection can follow the row */
    const char *name;
    const char *place; /* a module, or whatever else locates it */
    enum pt_role role;
    int indent;
    const struct pt_cell *self; /* both NULL if the row has no figures */
    const struct pt_cell *total;
    const uint64_t *trend;         /* or NULL */
    const struct pt_data_use *use; /* or NULL */
    double order[2];               /* what pt_page_sort compares */
    struct {
        uint32_t node; /* in the view's tree */
        uint32_t depth;
        uint64_t rails; /* bit n: the ancestor n levels up has siblings below it */
        uint32_t trunk; /* frames below it that have no entries */
        bool has_children;
        bool open;
        int x; /* of a flame's box */
        int width;
    } tree;
};

/* The rows of the screen from top up to but not including bottom. */
struct pt_area {
    int top;
    int bottom;
};

/* Every function is called with the profile's lock held. All but build may be NULL. */
struct pt_view {
    const char *name;
    const char *empty;                      /* what to say when there are no rows */
    const struct pt_column *const *columns; /* up to a NULL */
    const struct pt_column *sort;           /* at first; NULL if rows have an order of their own */
    const struct pt_button *buttons;        /* its own part of the function bar, up to a zero */
    bool document;                          /* text that scrolls, and has no selection */
    bool reveals_matches;                   /* its rows depend on the search */
    bool weighs_stacks;                     /* a search or filter makes it go over them all */
    bool lists_threads;                     /* so it can show values that have no stack */
    int detail_height;

    bool (*has_content)(const struct pt_profile *profile);   /* without which its tab is hidden */
    void (*build)(struct pt_page *page);                     /* adds the entries */
    void (*draw)(struct pt_page *page, struct pt_area area); /* instead of a table */
    void (*detail)(struct pt_page *page, const struct pt_entry *entry, int y);
    bool (*act)(struct pt_page *page, enum pt_action action); /* false leaves it to the default */
    bool (*click)(struct pt_page *page, struct pt_input input);

    size_t state_size; /* page->state starts as this many zero bytes */
    void (*finish)(void *state);
};

/* What the pages above narrowed the samples to. Each is as in struct pt_filter. */
struct pt_scope {
    uint32_t thread;
    uint32_t image;
    uint32_t datum;
    const char *field;
    uint64_t line;
    uint32_t process;
    const char *program; /* an interned string */
};

struct pt_page {
    const struct pt_view *view;
    struct pt_screen *screen;
    struct pt_page *below; /* where Esc leads; or NULL */
    char *title;
    struct pt_scope scope;
    uint32_t subject; /* the view says what it means */
    void *state;
    uint32_t metric_below; /* to rank by again once the page is closed; or PT_NONE */

    const struct pt_column *sort;
    bool reversed;
    bool pinned; /* the selection follows selected_key; until then it is on the first row */
    uint64_t selected_key;
    int cursor;
    int top;             /* the first row in sight */
    struct pt_area area; /* where the rows were last drawn */

    struct pt_snapshot *snapshot; /* NULL while the entries are yet to be built */
    GArray *entries;
    GPtrArray *owned;
    double largest; /* the value that fills a bar */
};

struct pt_page *pt_page_create(struct pt_screen *screen, const struct pt_view *view);
void pt_page_destroy(struct pt_page *page);

/* Drops the entries. pt_page_prepare builds them again, and does nothing if they are there. */
void pt_page_invalidate(struct pt_page *page);
void pt_page_prepare(struct pt_page *page);

static inline int pt_page_count(const struct pt_page *page)
{
    return page->entries->len;
}

static inline struct pt_entry *pt_page_entry(const struct pt_page *page, int index)
{
    return &g_array_index(page->entries, struct pt_entry, index);
}

/* For a view's build. An entry's address holds until the next one is added. */

struct pt_entry *pt_page_add(struct pt_page *page, const struct pt_entry *entry);
struct pt_entry *pt_page_add_text(struct pt_page *page, enum pt_entry_kind kind, enum pt_role role,
                                  const char *text);
/* Replaces the entries from @first on with one that opens the whole list. Its id is @list. */
void pt_page_cut_short(struct pt_page *page, int first, uint32_t list);
/* Adds those of @rows that pass the text filter, sorted. @trends may be NULL. */
void pt_page_add_rows(struct pt_page *page, enum pt_entry_kind kind, const struct pt_rows *rows,
                      const uint64_t *trends);
/* The entry for a row of one of the profile's tables, without figures. */
struct pt_entry pt_page_describe(struct pt_page *page, enum pt_entry_kind kind, uint32_t id);
/* Sorts the entries from @first on. */
void pt_page_sort(struct pt_page *page, int first);
/* These two results last as long as the entries. */
void *pt_page_own(struct pt_page *page, void *memory);
const char *pt_page_format(struct pt_page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline bool pt_entry_matches(const struct pt_entry *entry, const char *text)
{
    return !*text || strcasestr(entry->name, text) || strcasestr(entry->place, text);
}

/* The selection. */

const struct pt_entry *pt_page_selected(const struct pt_page *page); /* or NULL */
void pt_page_select(struct pt_page *page, int index);
void pt_page_select_key(struct pt_page *page, uint64_t key); /* from the next build on */
void pt_page_move(struct pt_page *page, int rows);
/* Selects the first match from @start on, in @direction, going round the end. */
bool pt_page_search(struct pt_page *page, const char *text, int start, int direction);
/* Takes @area for the rows, and scrolls so that the selection is in it. */
void pt_page_scroll(struct pt_page *page, struct pt_area area);
