#include "agents/ruby/fit.h"

#include "agents/ruby/machine_code.h"

#define LARGEST_RACTOR 2048
#define LARGEST_SHIFT 128
#define MOST_THREADS 16384
#define MOST_FRAMES 64

/* The VM's list starts with the main ractor, and the list of that one's threads ends within it. */
static bool fit_ractor(const struct pt_ruby_heap *heap, struct pt_ruby_layout *layout, uint64_t vm,
                       uint64_t thread)
{
    uint64_t ractor = pt_ruby_word(heap, vm + layout->vm_main_ractor);
    uint64_t link = pt_ruby_word(heap, vm + layout->vm_ractors) - ractor;
    uint64_t head = thread + layout->thread_link;

    if (link > LARGEST_RACTOR || pt_ruby_word(heap, thread + layout->thread_ractor) != ractor)
        return false;
    /* Backwards, since the main thread is normally the first. */
    for (int i = 0; head && head - ractor >= link && i < MOST_THREADS; i++)
        head = pt_ruby_word(heap, head + PT_WORD);
    if (head - ractor >= link)
        return false;

    unsigned early = head - ractor - layout->ractor_threads;
    unsigned late = link - layout->ractor_link;
    layout->ractor_threads += early;
    layout->ractor_gvl_owner += early;
    layout->ractor_running += late;
    layout->ractor_main_thread += late;
    layout->ractor_group += late;
    layout->ractor_link += late;
    return pt_ruby_word(heap, ractor + layout->ractor_main_thread) == thread;
}

/* What follows a thread's state in the scheduler is found from its ThreadGroup. */
static bool fit_thread(const struct pt_ruby_heap *heap, struct pt_ruby_layout *layout,
                       uint64_t thread)
{
    uint64_t ractor = pt_ruby_word(heap, thread + layout->thread_ractor);
    uint64_t usual = pt_ruby_word(heap, ractor + layout->ractor_group);
    uint64_t class = pt_ruby_word(heap, usual + layout->object_class);

    for (int turn = 0; class && turn <= LARGEST_SHIFT / 4; turn++) {
        unsigned shift = 8 * (turn % 2 ? -(turn + 1) / 2 : turn / 2);
        uint64_t group = pt_ruby_word(heap, thread + (layout->thread_group + shift));

        if (pt_ruby_word(heap, group + layout->object_class) != class)
            continue;
        layout->thread_flags += shift;
        layout->thread_group += shift;
        layout->thread_interrupter += shift;
        layout->thread_wanted_mutex += shift;
        layout->thread_name += shift;
        return true;
    }
    return false;
}

static bool has_prefix(const struct pt_ruby_heap *heap, uint64_t class, const char *wanted)
{
    g_autofree char *prefix = pt_ruby_method_prefix(heap, class);

    return g_strcmp0(prefix, wanted) == 0;
}

/* Gives the outermost frame of @fiber, or 0 if its stack does not add up. */
static uint64_t find_frames(const struct pt_ruby_heap *heap, uint64_t fiber, uint64_t *innermost)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t stack = pt_ruby_word(heap, fiber + layout->fiber_stack);
    uint64_t size = 8 * pt_ruby_word(heap, fiber + layout->fiber_stack_words);

    *innermost = pt_ruby_word(heap, fiber + layout->fiber_frame);
    return *innermost - stack < size && (stack + size - *innermost) % layout->frame_size == 0
               ? stack + size - layout->frame_size
               : 0;
}

/* Tries the outermost Ruby code of @fiber, and gives the first word of that in *instruction. */
static enum pt_layout_fit fit_code(const struct pt_ruby_heap *heap, uint64_t fiber,
                                   uint64_t *instruction)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t innermost;
    uint64_t frame = find_frames(heap, fiber, &innermost);

    if (!frame)
        return PT_LAYOUT_MISFITS;
    for (int i = 0; i < MOST_FRAMES && frame >= innermost; i++, frame -= layout->frame_size) {
        uint64_t iseq = pt_ruby_word(heap, frame + layout->frame_iseq);

        if (!pt_ruby_is_memo(heap, iseq, layout->memo_iseq))
            continue;

        uint64_t body = pt_ruby_word(heap, iseq + layout->iseq_body);
        uint64_t outermost = pt_ruby_word(heap, body + layout->body_outermost);
        g_autofree char *label =
            pt_ruby_string(heap, pt_ruby_word(heap, body + layout->body_label));

        *instruction = pt_ruby_word(heap, pt_ruby_word(heap, body + layout->body_code));
        return label && pt_ruby_is_memo(heap, outermost, layout->memo_iseq) ? PT_LAYOUT_FITS
                                                                            : PT_LAYOUT_MISFITS;
    }
    return PT_LAYOUT_TOO_EARLY;
}

static enum pt_layout_fit fit_vm(struct pt_ruby_vm *ruby, uint64_t *instruction)
{
    const struct pt_ruby_heap *heap = &ruby->heap;
    struct pt_ruby_layout *layout = &ruby->layout;
    uint64_t vm = ruby->base.address;
    uint64_t thread = pt_ruby_word(heap, vm + layout->vm_main_thread);
    uint64_t fiber = pt_ruby_word(heap, thread + layout->thread_fiber);

    if (pt_ruby_word(heap, thread + layout->thread_vm) != vm ||
        pt_ruby_word(heap, fiber + layout->fiber_thread) != thread ||
        !has_prefix(heap, ruby->object_class, "Object#") ||
        !has_prefix(heap, pt_ruby_word(heap, ruby->object_class + layout->object_class),
                    "Object.") ||
        !fit_ractor(heap, layout, vm, thread) || !fit_thread(heap, layout, thread))
        return PT_LAYOUT_MISFITS;
    return fit_code(heap, fiber, instruction);
}

enum pt_layout_fit pt_ruby_check_layout(struct pt_vm *vm)
{
    struct pt_ruby_vm *ruby = (struct pt_ruby_vm *)vm;
    struct pt_ruby_heap *heap = &ruby->heap;
    struct pt_ruby_globals globals = pt_ruby_find_globals(vm);
    uint64_t pointer =
        vm->host->find_symbol(vm->host, &vm->module, "ruby_current_vm_ptr", NULL) ?: globals.vm;
    uint64_t object = vm->host->find_symbol(vm->host, &vm->module, "rb_cObject", NULL);
    uint64_t instruction = 0;

    if (!pointer)
        return PT_LAYOUT_IS_WRONG;
    ruby->layout = *(const struct pt_ruby_layout *)vm->layout;
    heap->layout = &ruby->layout;
    heap->memory = &vm->memory;
    ruby->object_class = pt_ruby_word(heap, object);
    vm->address = heap->vm = pt_ruby_word(heap, pointer);
    if (!vm->address)
        return PT_LAYOUT_TOO_EARLY;
    if (!heap->symbols && !pt_ruby_find_symbols(heap, pointer))
        return PT_LAYOUT_MISFITS;

    enum pt_layout_fit fit = fit_vm(ruby, &instruction);
    if (fit != PT_LAYOUT_FITS)
        return fit;
    if (!vm->entry_function.size && !pt_ruby_find_entry(vm, instruction, &vm->entry_function))
        return PT_LAYOUT_IS_WRONG;
    if (globals.vm == pointer) {
        ruby->layout.collector_flags =
            pt_ruby_word(heap, vm->address + globals.collector) + globals.collector_flags;
        ruby->layout.flag_collecting = globals.flag_collecting;
    } else {
        vm->host->note(vm->host, false,
                       "this build of Ruby does not tell when it collects garbage, so that time is "
                       "the allocating method's own",
                       NULL);
    }
    vm->layout = &ruby->layout;
    return PT_LAYOUT_FITS;
}
