#include "agents/ruby/names.h"

#include "agents/ruby/read_stack.h"

#define MOST_ENTRIES 65536

/* Ruby's index of lines has a bit for each word of code, set where a new entry starts. The number
 * of bits so far is stored outright for the first words, and then once for each block. */
#define NEAR_WORDS 54
#define NEAR_RANKS_PER_WORD 9
#define NEAR_RANK_BITS 7
#define BLOCK_BITS 512

struct index_block {
    uint32_t rank;
    uint64_t partial_ranks;
    uint64_t bits[BLOCK_BITS / 64];
};

/* How many entries start at or before @position; 0 if the index cannot be read. */
static uint64_t rank_at(const struct pt_ruby_heap *heap, uint64_t index, uint64_t position)
{
    if (position < NEAR_WORDS) {
        uint64_t ranks = pt_ruby_word(heap, index + 8 * (position / NEAR_RANKS_PER_WORD));

        return ranks >> (position % NEAR_RANKS_PER_WORD * NEAR_RANK_BITS) &
               ((1 << NEAR_RANK_BITS) - 1);
    }

    struct index_block block;
    uint64_t blocks = index + sizeof(uint64_t) * (NEAR_WORDS / NEAR_RANKS_PER_WORD);
    uint64_t bit = (position - NEAR_WORDS) % BLOCK_BITS;

    if (!pt_memory_read(heap->memory, blocks + (position - NEAR_WORDS) / BLOCK_BITS * sizeof block,
                        &block, sizeof block))
        return 0;

    uint64_t rank = block.rank;
    for (uint64_t word = 0; word < bit / 64; word++)
        rank += __builtin_popcountll(block.bits[word]);
    return rank + __builtin_popcountll(block.bits[bit / 64] << (63 - bit % 64));
}

/* 0 if it is unknown. */
static uint32_t line_at(const struct pt_ruby_heap *heap, uint64_t body, uint64_t pc)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t position = (pc - pt_ruby_word(heap, body + layout->body_code)) / 8;
    uint32_t count = pt_ruby_half_word(heap, body + layout->body_line_count);

    if (position > pt_ruby_half_word(heap, body + layout->body_code_words))
        return 0;

    /* pc has already moved on from the instruction that is running. */
    uint64_t rank = count == 1 ? 1
                               : rank_at(heap, pt_ruby_word(heap, body + layout->body_line_index),
                                         position ? position - 1 : 0);
    if (!rank || rank > count)
        return 0;

    uint64_t entry = pt_ruby_word(heap, body + layout->body_lines) + (rank - 1) * layout->line_size;
    int32_t line = (int32_t)pt_ruby_half_word(heap, entry + layout->line_number);
    return MAX(line, 0);
}

static uint64_t definition_of(const struct pt_ruby_heap *heap, uint64_t entry)
{
    return pt_ruby_is_memo(heap, entry, heap->layout->memo_entry)
               ? pt_ruby_word(heap, entry + heap->layout->entry_definition)
               : 0;
}

static uint64_t iseq_of(const struct pt_ruby_heap *heap, uint64_t entry)
{
    return pt_ruby_word(heap, definition_of(heap, entry) + heap->layout->definition_iseq);
}

/* @before, the class, and @method or else the name that the method was defined with. */
static char *qualify(const struct pt_ruby_heap *heap, uint64_t entry, const char *before,
                     const char *method)
{
    uint64_t definition = definition_of(heap, entry);
    if (!definition)
        return NULL;

    g_autofree char *prefix =
        pt_ruby_method_prefix(heap, pt_ruby_word(heap, entry + heap->layout->entry_owner));
    g_autofree char *defined =
        method
            ? NULL
            : pt_ruby_id_text(heap, pt_ruby_word(heap, definition + heap->layout->definition_name));
    return prefix && (method || defined) ? g_strconcat(before, prefix, method ?: defined, NULL)
                                         : NULL;
}

/* The path as it was given, which may be paired with the absolute one. */
static char *file_of(const struct pt_ruby_heap *heap, uint64_t body)
{
    uint64_t path = pt_ruby_word(heap, body + heap->layout->body_path);

    return pt_ruby_string(heap, path) ?: pt_ruby_string(heap, pt_ruby_item(heap, path, 1))
                                      ?: pt_ruby_string(heap, pt_ruby_item(heap, path, 0));
}

static uint64_t method_around(const struct pt_ruby_heap *heap, uint64_t body)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t outermost = pt_ruby_word(heap, body + layout->body_outermost);
    uint64_t outermost_body = pt_ruby_word(heap, outermost + layout->iseq_body);

    return pt_ruby_half_word(heap, outermost_body + layout->body_type) == layout->iseq_of_method
               ? outermost
               : 0;
}

/* The entry of the method @iseq, or 0. A torn frame may hold another method's, and then the one
 * that this method was last seen with serves. */
static uint64_t entry_for(struct pt_ruby_vm *ruby, uint64_t iseq, uint64_t entry, bool may_be_torn)
{
    if (iseq_of(&ruby->heap, entry) == iseq) {
        if (g_hash_table_size(ruby->entries) >= MOST_ENTRIES)
            g_hash_table_remove_all(ruby->entries);
        g_hash_table_insert(ruby->entries, (void *)iseq, (void *)entry);
        return entry;
    }
    entry = may_be_torn ? (uint64_t)g_hash_table_lookup(ruby->entries, (void *)iseq) : 0;
    return iseq_of(&ruby->heap, entry) == iseq ? entry : 0;
}

bool pt_ruby_name_frame(struct pt_vm *vm, const struct pt_raw_frame *frame, bool may_be_torn,
                        struct pt_frame_name *name)
{
    struct pt_ruby_vm *ruby = (struct pt_ruby_vm *)vm;
    const struct pt_ruby_heap *heap = &ruby->heap;
    const struct pt_ruby_layout *layout = heap->layout;

    if (!frame->pc) {
        name->label = qualify(heap, frame->method, "", NULL);
        return name->label;
    }

    uint64_t body = pt_ruby_word(heap, frame->code + layout->iseq_body);
    g_autofree char *label = pt_ruby_string(heap, pt_ruby_word(heap, body + layout->body_label));
    g_autofree char *base =
        pt_ruby_string(heap, pt_ruby_word(heap, body + layout->body_base_label));

    if (!label || !base || !pt_ruby_is_memo(heap, frame->code, layout->memo_iseq))
        return false;
    if (frame->flags & PT_RUBY_WITHIN_BLOCK_METHOD &&
        !pt_ruby_is_memo(heap, iseq_of(heap, frame->method), layout->memo_iseq)) {
        name->label = qualify(heap, frame->method,
                              frame->flags & PT_RUBY_BLOCK_METHOD ? "" : "block in ", NULL);
    }

    uint64_t method = name->label ? 0 : method_around(heap, body);
    if (method) {
        /* A label is its base after "block in ", "rescue in " or the like. */
        g_autofree char *before =
            g_strndup(label, g_str_has_suffix(label, base) ? strlen(label) - strlen(base) : 0);
        uint64_t entry = entry_for(ruby, method, frame->method, may_be_torn);

        if (!entry && may_be_torn)
            return false;
        name->label = qualify(heap, entry, before, base);
    }
    name->label = name->label ?: g_steal_pointer(&label);
    name->file = file_of(heap, body);
    name->line = line_at(heap, body, frame->pc);
    return true;
}
