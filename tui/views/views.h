/* The table of views, and the ways from one to another. A new view is a file and a row here. */
#pragma once

#include "tui/columns.h"
#include "tui/screen.h"

#define PT_COLUMNS(...) ((const struct pt_column *const[]){__VA_ARGS__, NULL})
#define PT_BUTTONS(...) ((const struct pt_button[]){__VA_ARGS__, {0}})

struct pt_tab {
    int key;
    const struct pt_view *view;
};

extern const struct pt_tab pt_tabs[]; /* up to one without a view */

static inline bool pt_tab_is_shown(const struct pt_screen *screen, guint tab)
{
    return !pt_tabs[tab].view->has_content || pt_tabs[tab].view->has_content(screen->profile);
}

extern const struct pt_view pt_view_functions, pt_view_tree, pt_view_flame, pt_view_threads,
    pt_view_counters, pt_view_waiting, pt_view_timeline, pt_view_data;

/* The subject is the one enum pt_entry_kind to list, or PT_NONE for all. */
extern const struct pt_view pt_view_breakdown;
/* The subject is a function. */
extern const struct pt_view pt_view_calls, pt_view_lines;
/* The scope has a datum. */
extern const struct pt_view pt_view_lock;
extern const struct pt_view pt_view_branches;
/* The scope has a datum or a cache line. */
extern const struct pt_view pt_view_data_use;
/* Opens that page on the selected row of data, or annotates its code. False for other rows. */
bool pt_data_use_act(struct pt_page *page, enum pt_action action);
extern const struct pt_view pt_view_deadlocks, pt_view_help, pt_view_notes, pt_view_output;

/* Both act on the selected row. */
void pt_views_open(struct pt_page *page);
void pt_views_annotate(struct pt_page *page);
/* Opens the instructions of the function at @location, and selects that one. */
void pt_views_open_instruction(struct pt_page *page, uint32_t location);
/* Does whichever of the two @action asks for, and ranks by @metric until that page is closed. */
void pt_views_follow(struct pt_page *page, enum pt_action action, uint32_t metric);

/* Lets the user choose a thread, process or image to filter by. */
void pt_pick_open(struct pt_screen *screen, enum pt_entry_kind kind);

/* Adds an entry for each thread that passes the filters and either has samples or is alive, with
 * its series in @trends, which has @buckets for each thread. */
void pt_threads_add(struct pt_page *page, const uint64_t *trends, uint32_t buckets);

/* Stacks the instructions on a page of @lines, with both on the row of @location. */
void pt_code_show_instruction(struct pt_page *lines, uint32_t location);

/* The notes on the lines or instructions that @page shows, if it does. */
const struct pt_note *pt_code_notes(const struct pt_page *page, uint32_t *count);

/* Two rows on any entry: what it is in full, and for a function its hot path. */
void pt_detail_draw(struct pt_page *page, const struct pt_entry *entry, int y);
/* The first of those rows alone. */
void pt_detail_draw_identity(struct pt_page *page, const struct pt_entry *entry, int y);
/* One row, in which the text gives way to the remedy. */
void pt_detail_draw_note(const struct pt_note *note, int y);
/* The calls that lead to @node, after @label. */
void pt_detail_draw_path(const struct pt_page *page, const struct pt_tree *tree, uint32_t node,
                         const char *label, int y);

/* For views that are documents: adding wrapped text, and drawing it. */
void pt_document_add(struct pt_page *page, enum pt_role role, int indent, const char *text);
void pt_document_draw(struct pt_page *page, struct pt_area area);
