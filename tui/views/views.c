#include "tui/views/views.h"

const struct pt_tab pt_tabs[] = {
    {'1', &pt_view_functions}, {'2', &pt_view_tree},
    {'3', &pt_view_flame},     {'4', &pt_view_threads},
    {'5', &pt_view_counters},  {'6', &pt_view_waiting},
    {'7', &pt_view_timeline},  {'8', &pt_view_data},
    {'9', &pt_view_branches},  {0},
};
