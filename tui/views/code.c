/* A function's source lines, and below them its instructions. Both start on the hottest row. */
#include <inttypes.h>

#include "src/annotate/annotation.h"
#include "tui/views/branch_figures.h"
#include "tui/views/views.h"

#define MOST_NOTES 2
#define WIDE_SCREEN 120

struct code_state {
    struct pt_annotator *annotator;
    struct pt_annotation *annotation;
    uint64_t serial; /* of the snapshot that the annotation goes with */
};

static const struct pt_view instructions_view;

/* The instructions share the annotation of the lines that they were opened from. */
static struct code_state *shared_state(const struct pt_page *page)
{
    return page->view == &instructions_view ? page->below->state : page->state;
}

static const struct pt_annotation *annotate(struct pt_page *page)
{
    struct code_state *state = shared_state(page);
    struct pt_profile *profile = page->screen->profile;

    if (state->serial == page->snapshot->serial)
        return state->annotation;
    if (page->view == &instructions_view)
        pt_page_invalidate(page->below);
    pt_annotation_destroy(state->annotation);
    state->annotation = pt_annotation_create(profile, &page->snapshot->filter, page->subject);
    state->serial = page->snapshot->serial;
    pt_profile_unlock(profile);
    if (!state->annotator)
        state->annotator = pt_annotator_create();
    pt_annotator_map_sources(state->annotator, page->screen->controls.source_paths);
    pt_annotator_complete(state->annotator, state->annotation);
    pt_profile_lock(profile);
    return state->annotation;
}

static uint64_t line_key(const struct pt_annotated_line *line)
{
    return (uint64_t)g_str_hash(line->file) << 32 | line->number;
}

static const char *line_place(struct pt_page *page, const struct pt_annotated_line *line)
{
    const char *slash = strrchr(line->file, '/');

    return line->number
               ? pt_page_format(page, "%s:%u", slash ? slash + 1 : line->file, line->number)
               : "";
}

static void start_on_hottest(struct pt_page *page, bool (*eligible)(struct pt_page *, uint32_t))
{
    uint32_t weight = pt_screen_weight(page->screen);
    const struct pt_entry *hottest = NULL;

    for (int i = 0; !page->pinned && i < pt_page_count(page); i++) {
        const struct pt_entry *entry = pt_page_entry(page, i);

        if (entry->total && (!eligible || eligible(page, entry->id)) &&
            (!hottest || entry->total[weight].sum > hottest->total[weight].sum)) {
            hottest = entry;
            page->top = i - LINES / 4;
        }
    }
    if (hottest)
        pt_page_select_key(page, hottest->key);
}

#define MOST_SHARED_INDENT 63

/* A narrow screen has no room for what all lines of the body share. Each level of indentation
 * outside the body keeps one space, so that the nesting still shows. */
struct indents {
    size_t of_body;
    uint64_t outer; /* a bit for each smaller one that a line has */
};

static struct indents measure_indents(const struct pt_annotation *annotation)
{
    const struct pt_annotated_line *end = annotation->lines + annotation->line_count;
    struct indents indents = {SIZE_MAX, 1};

    for (const struct pt_annotated_line *line = annotation->lines; line < end; line++)
        if (line->sampled && line->text && line->text[0] == ' ')
            indents.of_body = MIN(indents.of_body, strspn(line->text, " "));
    if (indents.of_body == SIZE_MAX || COLS >= WIDE_SCREEN)
        return (struct indents){0};
    indents.of_body = MIN(indents.of_body, MOST_SHARED_INDENT);
    for (const struct pt_annotated_line *line = annotation->lines; line < end; line++)
        if (line->text && strspn(line->text, " ") < indents.of_body)
            indents.outer |= UINT64_C(1) << strspn(line->text, " ");
    return indents;
}

static const char *line_text(struct pt_page *page, const struct pt_annotated_line *line,
                             struct indents indents)
{
    if (!line->text)
        return line->number ? line_place(page, line) : "[no line known]";

    size_t shared = MIN(indents.of_body, strspn(line->text, " "));
    return line->text + shared -
           __builtin_popcountll(indents.outer & ((UINT64_C(1) << shared) - 1));
}

static void build_lines(struct pt_page *page)
{
    const struct pt_annotation *annotation = annotate(page);
    struct indents indents = measure_indents(annotation);
    const char *file = NULL;

    for (uint32_t i = 0; i < annotation->line_count; i++) {
        const struct pt_annotated_line *line = &annotation->lines[i];

        if (*line->file && (g_strcmp0(file, line->file) || (line->after_gap && line->text)))
            pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_HEADING, line->file);
        file = line->file;
        pt_page_add(page, &(struct pt_entry){
                              .kind = PT_ENTRY_TEXT,
                              .id = i,
                              .key = line_key(line),
                              .name = line_text(page, line, indents),
                              .place = "",
                              .role = line->sampled ? PT_ROLE_PLAIN : PT_ROLE_FAINT,
                              .self = line->self,
                              .total = line->total,
                          });
    }
    start_on_hottest(page, NULL);
}

static bool is_on_opened_line(struct pt_page *page, uint32_t index)
{
    const struct pt_annotation *annotation = shared_state(page)->annotation;
    uint32_t line = annotation->instructions[index].line;

    return line != PT_NONE && line_key(&annotation->lines[line]) == page->below->selected_key;
}

static void add_line_heading(struct pt_page *page, const struct pt_annotated_line *line)
{
    const char *text = line->text ? line->text + strspn(line->text, " ") : "";

    if (line->number)
        pt_page_add_text(
            page, PT_ENTRY_HEADING, PT_ROLE_LABEL,
            pt_page_format(page, "%s%s%s", line_place(page, line), *text ? "  " : "", text));
}

static void build_instructions(struct pt_page *page)
{
    const struct pt_annotation *annotation = annotate(page);
    uint32_t line = PT_NONE;

    for (uint32_t i = 0; i < annotation->instruction_count; i++) {
        const struct pt_annotated_instruction *instruction = &annotation->instructions[i];

        if (instruction->line != line && instruction->line != PT_NONE)
            add_line_heading(page, &annotation->lines[instruction->line]);
        line = instruction->line;
        pt_page_add(page, &(struct pt_entry){
                              .kind = PT_ENTRY_TEXT,
                              .id = i,
                              .key = instruction->address,
                              .name = instruction->text ? instruction->text : "",
                              .place = pt_page_format(page, "%" PRIx64, instruction->address),
                              .role = instruction->sampled ? PT_ROLE_PLAIN : PT_ROLE_FAINT,
                              .self = instruction->self,
                              .total = instruction->total,
                          });
    }
    start_on_hottest(page, is_on_opened_line);
    start_on_hottest(page, NULL);
}

static void draw_number(struct pt_pen *pen, const struct pt_page *page,
                        const struct pt_entry *entry)
{
    g_autofree char *text = g_strdup_printf("%u", (uint32_t)entry->key);

    pt_pen_right(pen, PT_ROLE_LABEL, (uint32_t)entry->key ? text : "");
}

static void draw_source(struct pt_pen *pen, const struct pt_page *page,
                        const struct pt_entry *entry)
{
    pt_pen_text(pen, pt_columns_name_role(page, entry), entry->name);
}

static void draw_address(struct pt_pen *pen, const struct pt_page *page,
                         const struct pt_entry *entry)
{
    pt_pen_take(pen, pt_pen_room(pen) - pt_pen_measure(entry->place));
    pt_pen_tail(pen, PT_ROLE_LABEL, entry->place);
}

/* Marks each jump with its direction, and the target of the selected one. */
static void draw_instruction(struct pt_pen *pen, const struct pt_page *page,
                             const struct pt_entry *entry)
{
    const struct pt_annotated_instruction *all = shared_state(page)->annotation->instructions;
    const struct pt_entry *selected = pt_page_selected(page);
    uint32_t target = all[entry->id].target;

    if (selected && all[selected->id].target == entry->id)
        pt_pen_clip(pen, PT_ROLE_WARNING, "→ ");
    else
        pt_pen_clip(pen, PT_ROLE_LABEL,
                    target == PT_NONE    ? "  "
                    : target > entry->id ? "↓ "
                                         : "↑ ");
    draw_source(pen, page, entry);
    if (all[entry->id].inlined && pt_pen_room(pen) > 8)
        pt_pen_format(pen, PT_ROLE_FAINT, "  (%s)", all[entry->id].inlined);
}

static const struct pt_branch_counts *branch_of(const struct pt_page *page,
                                                const struct pt_entry *entry)
{
    return &shared_state(page)->annotation->instructions[entry->id].branch;
}

static void draw_runs(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_branch_draw_count(pen, branch_of(page, entry)->runs);
}

static void draw_taken(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_branch_draw_count(pen, branch_of(page, entry)->taken);
}

static void draw_missed(struct pt_pen *pen, const struct pt_page *page,
                        const struct pt_entry *entry)
{
    pt_branch_draw_missed(pen, branch_of(page, entry));
}

static void draw_cycles(struct pt_pen *pen, const struct pt_page *page,
                        const struct pt_entry *entry)
{
    pt_branch_draw_cycles(pen, branch_of(page, entry));
}

static bool has_branches(const struct pt_page *page)
{
    return shared_state(page)->annotation && shared_state(page)->annotation->branches.taken;
}

static bool has_predictions(const struct pt_page *page)
{
    return has_branches(page) && shared_state(page)->annotation->branches.judged;
}

static bool has_cycles(const struct pt_page *page)
{
    return has_branches(page) && shared_state(page)->annotation->branches.timed;
}

static void draw_notes(struct pt_page *page, const struct pt_entry *entry, int y)
{
    const struct pt_annotation *annotation = shared_state(page)->annotation;
    uint32_t count = MIN(annotation->note_count, MOST_NOTES);
    /* Those on the source files come last. */
    uint32_t first = page->view == &pt_view_lines ? annotation->note_count - count : 0;

    for (uint32_t i = 0; i < count; i++)
        pt_detail_draw_note(&annotation->notes[first + i], y + (int)i);
}

const struct pt_note *pt_code_notes(const struct pt_page *page, uint32_t *count)
{
    bool code = page->view == &pt_view_lines || page->view == &instructions_view;
    const struct pt_annotation *annotation = code ? shared_state(page)->annotation : NULL;

    *count = annotation ? annotation->note_count : 0;
    return annotation ? annotation->notes : NULL;
}

static bool act_on_lines(struct pt_page *page, enum pt_action action)
{
    if (action != PT_ACTION_OPEN && action != PT_ACTION_ANNOTATE)
        return false;
    pt_screen_push(page->screen, &instructions_view, "instructions", page->subject);
    return true;
}

void pt_code_show_instruction(struct pt_page *lines, uint32_t location)
{
    const struct pt_profile *profile = lines->screen->profile;
    const struct pt_frame *frame = pt_branch_frame(profile, location);

    if (frame->line)
        pt_page_select_key(lines, line_key(&(struct pt_annotated_line){.file = frame->file,
                                                                       .number = frame->line}));
    pt_page_select_key(
        pt_screen_push(lines->screen, &instructions_view, "instructions", lines->subject),
        pt_profile_location(profile, location)->address);
}

static bool act_on_instructions(struct pt_page *page, enum pt_action action)
{
    const struct pt_entry *entry = pt_page_selected(page);

    if (action != PT_ACTION_OPEN || !entry)
        return false;

    const struct pt_annotated_instruction *all = shared_state(page)->annotation->instructions;
    if (all[entry->id].target != PT_NONE) {
        pt_page_select_key(page, all[all[entry->id].target].address);
        pt_page_invalidate(page);
    }
    return true;
}

static void finish(void *user)
{
    struct code_state *state = user;

    pt_annotation_destroy(state->annotation);
    pt_annotator_destroy(state->annotator);
}

static const struct pt_column number_column = {
    .title = "Line", .width = 5, .right = true, .draw = draw_number};
static const struct pt_column source_column = {
    .title = "Source", .width = 24, .widest = 400, .draw = draw_source};
static const struct pt_column address_column = {
    .title = "Address", .width = 8, .right = true, .draw = draw_address};
static const struct pt_column instruction_column = {
    .title = "  Instruction", .width = 22, .widest = 400, .draw = draw_instruction};
static const struct pt_column runs_column = {
    .title = "Runs", .width = 5, .right = true, .applies = has_branches, .draw = draw_runs};
static const struct pt_column taken_column = {
    .title = "Taken", .width = 5, .right = true, .applies = has_branches, .draw = draw_taken};
static const struct pt_column missed_column = {
    .title = "Missed", .width = 6, .right = true, .applies = has_predictions, .draw = draw_missed};
static const struct pt_column cycles_column = {
    .title = "Cycles", .width = 6, .right = true, .applies = has_cycles, .draw = draw_cycles};

const struct pt_view pt_view_lines = {
    .name = "Lines",
    .empty = "No samples fell in this function in this stretch of time.",
    .columns = PT_COLUMNS(&pt_column_self, &pt_column_total, &pt_column_metrics, &number_column,
                          &source_column),
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Instructions"}),
    .build = build_lines,
    .act = act_on_lines,
    .detail = draw_notes,
    .detail_height = MOST_NOTES,
    .state_size = sizeof(struct code_state),
    .finish = finish,
};

static const struct pt_view instructions_view = {
    .name = "Instructions",
    .empty = "This function has no instructions to show.",
    .columns = PT_COLUMNS(&pt_column_self, &pt_column_total, &pt_column_metrics, &runs_column,
                          &taken_column, &missed_column, &cycles_column, &address_column,
                          &instruction_column),
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Follow jump"}),
    .build = build_instructions,
    .act = act_on_instructions,
    .detail = draw_notes,
    .detail_height = MOST_NOTES,
};
