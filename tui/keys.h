/* The one table of keys. Input, the function bar and the help page all read it. */
#pragma once

/* In the order of the help page. */
enum pt_action {
    PT_ACTION_NONE,

    PT_ACTION_UP,
    PT_ACTION_DOWN,
    PT_ACTION_LEFT,
    PT_ACTION_RIGHT,
    PT_ACTION_PAGE_UP,
    PT_ACTION_PAGE_DOWN,
    PT_ACTION_FIRST,
    PT_ACTION_LAST,
    PT_ACTION_OPEN,
    PT_ACTION_BACK,
    PT_ACTION_ANNOTATE,
    PT_ACTION_VIEW,
    PT_ACTION_NEXT_VIEW,
    PT_ACTION_PREVIOUS_VIEW,

    PT_ACTION_INVERT,
    PT_ACTION_EXPAND,
    PT_ACTION_COLLAPSE,
    PT_ACTION_EXPAND_ALL,
    PT_ACTION_RANGE_START,
    PT_ACTION_RANGE_END,

    PT_ACTION_NOTES,
    PT_ACTION_DEADLOCKS,
    PT_ACTION_MOUSE,
    PT_ACTION_HELP,
    PT_ACTION_QUIT,

    PT_ACTION_NEXT_METRIC,
    PT_ACTION_PREVIOUS_METRIC,
    PT_ACTION_SORT,
    PT_ACTION_REVERSE,
    PT_ACTION_VALUES,
    PT_ACTION_MORE_COLUMNS,

    PT_ACTION_SEARCH,
    PT_ACTION_NEXT_MATCH,
    PT_ACTION_PREVIOUS_MATCH,
    PT_ACTION_FILTER,
    PT_ACTION_PICK_THREAD,
    PT_ACTION_PICK_PROCESS,
    PT_ACTION_PICK_MODULE,
    PT_ACTION_HIDE_GLUE,
    PT_ACTION_CLEAR,

    PT_ACTION_PAUSE,
    PT_ACTION_RESET,
    PT_ACTION_WINDOW,
    PT_ACTION_RECORD,
    PT_ACTION_SAVE,
    PT_ACTION_ADD_EVENTS,
    PT_ACTION_DROP_EVENT,
    PT_ACTION_NEXT_SET,
    PT_ACTION_OUTPUT,
    PT_ACTIONS
};

struct pt_binding {
    int keys[3];         /* unused ones are 0 */
    const char *names;   /* of the keys, between spaces; the function bar shows the first */
    const char *help;    /* NULL if the line of the binding before covers this one too */
    const char *section; /* of the help page, if this binding starts one */
};

extern const struct pt_binding pt_bindings[PT_ACTIONS];

/* An entry of the function bar. */
struct pt_button {
    enum pt_action action;
    const char *label;
};

enum pt_action pt_keys_find(int key);

/* How many rows @action moves a selection, in a list that shows @height at once; or 0. */
int pt_keys_stride(enum pt_action action, int height);
