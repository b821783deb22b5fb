#include "tui/item_bar.h"

struct pt_item *pt_item_bar_add(struct pt_item_bar *bar, int optional, const char *label,
                                enum pt_role role, const char *format, ...)
{
    g_assert(bar->count < PT_MAX_BAR_ITEMS);

    struct pt_item *item = &bar->items[bar->count++];
    va_list arguments;

    *item = (struct pt_item){.label = label ? label : "",
                             .suffix = "",
                             .label_role = PT_ROLE_LABEL,
                             .role = role,
                             .optional = optional};
    va_start(arguments, format);
    vsnprintf(item->value, sizeof(item->value), format, arguments);
    va_end(arguments);
    return item;
}

void pt_item_bar_add_button(struct pt_item_bar *bar, int optional, struct pt_button button)
{
    const char *names = pt_bindings[button.action].names;
    struct pt_item *item = pt_item_bar_add(bar, optional, NULL, PT_ROLE_STRONG, "%.*s ",
                                           (int)strcspn(names, " "), names);

    item->suffix = button.label;
    item->label_role = PT_ROLE_BUTTON;
    item->action = button.action;
}

static int item_width(const struct pt_item *item)
{
    return pt_pen_measure(item->label) + pt_pen_measure(item->value) + pt_pen_measure(item->suffix);
}

void pt_item_bar_draw(struct pt_item_bar *bar, struct pt_pen *pen, int gap)
{
    bool shown[PT_MAX_BAR_ITEMS] = {0};
    int least_gap = MAX(gap - 1, 1);
    int room = pt_pen_room(pen) + least_gap, count = 0, last_rank = 0;

    for (int i = 0; i < bar->count; i++)
        last_rank = MAX(last_rank, bar->items[i].optional);
    for (int rank = 0; rank <= last_rank; rank++) {
        for (int i = 0; i < bar->count; i++) {
            int width = item_width(&bar->items[i]) + least_gap;

            if (bar->items[i].optional == rank && (!rank || width <= room)) {
                shown[i] = true;
                room -= width;
                count++;
            }
        }
    }
    if (room < count - 1)
        gap = room < 0 ? 1 : least_gap;
    for (int i = 0; i < bar->count; i++) {
        struct pt_item *item = &bar->items[i];

        if (!shown[i])
            continue;
        item->place = pt_pen_take(pen, item_width(item));

        struct pt_pen field = item->place;
        pt_pen_clip(&field, item->label_role, item->label);
        pt_pen_text(&field, item->role, item->value);
        pt_pen_clip(&field, item->label_role, item->suffix);
        pt_pen_take(pen, gap);
    }
}
