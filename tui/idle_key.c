#include "tui/idle_key.h"

#include <xxhash.h>

#include "tui/views/views.h"

static uint64_t hash_picture(void)
{
    g_autofree cchar_t *cells = g_new(cchar_t, COLS + 1);
    uint64_t hash = 0;

    for (int y = 0; y < LINES; y++) {
        memset(cells, 0, (COLS + 1) * sizeof(*cells));
        mvin_wchnstr(y, 0, cells, COLS);
        hash = XXH3_64bits_withSeed(cells, COLS * sizeof(*cells), hash);
    }
    return hash;
}

/* NULL where the screen already shows what was asked for. */
static const char *explain(const struct pt_screen *screen, int key)
{
    switch (pt_keys_find(key)) {
    case PT_ACTION_NONE:
        return "That key has no use. ? lists the keys.";
    case PT_ACTION_VIEW:
        if (key == pt_tabs[screen->tab].key)
            return NULL;
        return key == '8' ? "The view Data needs --data." : "The view Branches needs --branches.";
    case PT_ACTION_OPEN:
        return "There is nothing to open in this row.";
    case PT_ACTION_BACK:
    case PT_ACTION_CLEAR:
        return "There is no filter to clear. q quits.";
    case PT_ACTION_LEFT:
    case PT_ACTION_RIGHT:
        return "Nothing lies that way. The arrows go sideways in Tree, Flame and Timeline.";
    case PT_ACTION_INVERT:
        return "Nothing to invert here. b turns the Tree or the whole Flame bottom-up.";
    case PT_ACTION_EXPAND:
    case PT_ACTION_COLLAPSE:
    case PT_ACTION_EXPAND_ALL:
        return "Nothing to fold or unfold here. + and - fold in Tree, and zoom in Timeline.";
    case PT_ACTION_RANGE_START:
    case PT_ACTION_RANGE_END:
        return "A range of time is chosen in Timeline (7), with [ and then ].";
    case PT_ACTION_NEXT_METRIC:
    case PT_ACTION_PREVIOUS_METRIC:
        return "No other counter has a value here.";
    case PT_ACTION_MORE_COLUMNS:
        return "No more counters have a column here.";
    case PT_ACTION_NEXT_MATCH:
    case PT_ACTION_PREVIOUS_MATCH:
        return screen->search_text->len ? "There is no other match." : "Search with / first.";
    default:
        return "That key changes nothing here.";
    }
}

/* Comparing pictures covers every view and every key, also those yet to be written. */
void pt_idle_key_notice(struct pt_screen *screen)
{
    uint64_t before = screen->picture;
    int key = screen->pressed;

    screen->picture = hash_picture();
    screen->pressed = 0;

    const char *text = key && screen->picture == before ? explain(screen, key) : NULL;
    if (text && !screen->message)
        pt_screen_say(screen, PT_ROLE_PLAIN, "%s", text);
}
