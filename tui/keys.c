#include "tui/keys.h"

#include "tui/console.h"

const struct pt_binding pt_bindings[PT_ACTIONS] = {
    [PT_ACTION_UP] = {{KEY_UP, 'k'}, "↑ k", "up, down", "Moving"},
    [PT_ACTION_DOWN] = {{KEY_DOWN, 'j'}, "↓ j", NULL, NULL},
    [PT_ACTION_LEFT] = {{KEY_LEFT, 'h'}, "← h", "left, right; fold, unfold", NULL},
    [PT_ACTION_RIGHT] = {{KEY_RIGHT, 'l'}, "→ l", NULL, NULL},
    [PT_ACTION_PAGE_UP] = {{KEY_PPAGE}, "PgUp", "up, down a page", NULL},
    [PT_ACTION_PAGE_DOWN] = {{KEY_NPAGE}, "PgDn", NULL, NULL},
    [PT_ACTION_FIRST] = {{KEY_HOME, 'g'}, "Home g", "first, last", NULL},
    [PT_ACTION_LAST] = {{KEY_END, 'G'}, "End G", NULL, NULL},
    [PT_ACTION_OPEN] = {{'\n'}, "Enter", "go down into the row", NULL},
    [PT_ACTION_BACK] = {{PT_KEY_ESCAPE, KEY_BACKSPACE}, "Esc", "come back; clear filters", NULL},
    [PT_ACTION_ANNOTATE] = {{'a'}, "a", "the function's lines", NULL},
    [PT_ACTION_VIEW] = {{0}, "1-9", "the view of that number", NULL},
    [PT_ACTION_NEXT_VIEW] = {{'\t'}, "Tab", "next, previous view", NULL},
    [PT_ACTION_PREVIOUS_VIEW] = {{KEY_BTAB}, "S-Tab", NULL, NULL},

    [PT_ACTION_INVERT] = {{'b'}, "b", "top-down or bottom-up", "Tree, Flame and Timeline"},
    [PT_ACTION_EXPAND] = {{'+', '='}, "+", "unfold, fold; zoom in, out", NULL},
    [PT_ACTION_COLLAPSE] = {{'-'}, "-", NULL, NULL},
    [PT_ACTION_EXPAND_ALL] = {{'*'}, "*", "unfold or fold everything", NULL},
    [PT_ACTION_RANGE_START] = {{'['}, "[", "start, end a range of time", NULL},
    [PT_ACTION_RANGE_END] = {{']'}, "]", NULL, NULL},

    [PT_ACTION_NOTES] = {{'!'}, "!", "notes, legend; deadlocks", "General"},
    [PT_ACTION_DEADLOCKS] = {{'d'}, "d", NULL, NULL},
    [PT_ACTION_MOUSE] = {{'M'}, "M", "mouse off or on", NULL},
    [PT_ACTION_HELP] = {{'?', KEY_F(1)}, "? F1", "this help", NULL},
    [PT_ACTION_QUIT] = {{'q', 'Q', KEY_F(10)}, "q F10", "quit", NULL},

    [PT_ACTION_NEXT_METRIC] = {{'e'}, "e", "by next, previous counter", "Ranking"},
    [PT_ACTION_PREVIOUS_METRIC] = {{'E'}, "E", NULL, NULL},
    [PT_ACTION_SORT] = {{'s', KEY_F(6)}, "s F6", "sort by the next column", NULL},
    [PT_ACTION_REVERSE] = {{'I'}, "I", "reverse the order", NULL},
    [PT_ACTION_VALUES] = {{'%'}, "%", "shares or counts", NULL},
    [PT_ACTION_MORE_COLUMNS] = {{'>'}, ">", "counters that did not fit", NULL},

    [PT_ACTION_SEARCH] = {{'/', KEY_F(3)}, "/ F3", "search", "Finding"},
    [PT_ACTION_NEXT_MATCH] = {{'n'}, "n", "next, previous match", NULL},
    [PT_ACTION_PREVIOUS_MATCH] = {{'N'}, "N", NULL, NULL},
    [PT_ACTION_FILTER] = {{'\\', KEY_F(4)}, "\\ F4", "filter by text", NULL},
    [PT_ACTION_PICK_THREAD] = {{'t'}, "t", "by thread, process or rank", NULL},
    [PT_ACTION_PICK_PROCESS] = {{'p'}, "p", NULL, NULL},
    [PT_ACTION_PICK_MODULE] = {{'m'}, "m", "by module; hide internals", NULL},
    [PT_ACTION_HIDE_GLUE] = {{'H'}, "H", NULL, NULL},
    [PT_ACTION_CLEAR] = {{'c'}, "c", "clear filters and range", NULL},

    [PT_ACTION_PAUSE] = {{' ', 'Z'}, "Space Z", "pause or resume the screen", "While live"},
    [PT_ACTION_RESET] = {{'z'}, "z", "reset: count from now", NULL},
    [PT_ACTION_WINDOW] = {{'w'}, "w", "recent, or since the start", NULL},
    [PT_ACTION_RECORD] = {{'r'}, "r", "record; save what is shown", NULL},
    [PT_ACTION_SAVE] = {{'S'}, "S", NULL, NULL},
    [PT_ACTION_ADD_EVENTS] = {{'A'}, "A", "add, drop, switch events", NULL},
    [PT_ACTION_DROP_EVENT] = {{'D'}, "D", NULL, NULL},
    [PT_ACTION_NEXT_SET] = {{'x'}, "x", NULL, NULL},
    [PT_ACTION_OUTPUT] = {{'o'}, "o", "the command's output", NULL},
};

enum pt_action pt_keys_find(int key)
{
    if (key >= '1' && key <= '9')
        return PT_ACTION_VIEW;
    for (enum pt_action action = 0; key && action < PT_ACTIONS; action++)
        for (size_t i = 0; i < G_N_ELEMENTS(pt_bindings[action].keys); i++)
            if (pt_bindings[action].keys[i] == key)
                return action;
    return PT_ACTION_NONE;
}

int pt_keys_stride(enum pt_action action, int height)
{
    switch (action) {
    case PT_ACTION_UP:
        return -1;
    case PT_ACTION_DOWN:
        return 1;
    case PT_ACTION_PAGE_UP:
        return -MAX(height, 1);
    case PT_ACTION_PAGE_DOWN:
        return MAX(height, 1);
    case PT_ACTION_FIRST:
        return -INT_MAX / 2;
    case PT_ACTION_LAST:
        return INT_MAX / 2;
    default:
        return 0;
    }
}
