#include "agents/ruby/extension/handles.h"

#include <pthread.h>
#include <string.h>

#include "agents/ruby/extension/records.h"

#define SLOTS (2 * PT_RUBY_MAX_HANDLES)

static _Atomic ruby_value slots[SLOTS];                  /* a hash set */
static _Atomic ruby_value arrivals[PT_RUBY_MAX_HANDLES]; /* the same, in order */
static atomic_uint kept;
static unsigned described;
static atomic_flag describing;

static unsigned kept_count(void)
{
    unsigned count = kept;

    return count < PT_RUBY_MAX_HANDLES ? count : PT_RUBY_MAX_HANDLES;
}

static void mark(void *unused)
{
    for (unsigned i = 0; i < kept_count(); i++)
        rb_gc_mark(arrivals[i]);
}

static void start_over_in_child(void)
{
    described = 0;
    atomic_flag_clear(&describing);
}

void pt_handles_init(void)
{
    rb_gc_register_mark_object(rb_data_object_wrap(0, arrivals, mark, NULL));
    pthread_atfork(NULL, NULL, start_over_in_child);
}

bool pt_handles_keep(ruby_value handle)
{
    for (size_t slot = handle / 8 * 0x9E3779B1U % SLOTS;; slot = (slot + 1) % SLOTS) {
        ruby_value found = slots[slot];

        if (!found && kept >= PT_RUBY_MAX_HANDLES)
            return false;
        if (!found && atomic_compare_exchange_strong(&slots[slot], &found, handle))
            break;
        if (found == handle)
            return true;
    }

    unsigned place = kept++;
    if (place < PT_RUBY_MAX_HANDLES)
        arrivals[place] = handle;
    return place < PT_RUBY_MAX_HANDLES;
}

/* @text starts as zeroes. nil gives the empty text. */
static void copy_text(char *text, ruby_value object)
{
    volatile ruby_value string = rb_String(object);
    size_t size = rb_str_offset(string, PT_RUBY_MAX_TEXT);

    memcpy(text, rb_string_value_ptr(&string),
           size < PT_RUBY_MAX_TEXT ? size : PT_RUBY_MAX_TEXT - 1);
}

void pt_handles_describe(const struct pt_channel *channel, uint64_t time)
{
    if (atomic_flag_test_and_set(&describing))
        return;
    for (; described < kept_count() && arrivals[described]; described++) {
        struct pt_ruby_label record = {.tag = PT_RUBY_TAG_LABEL, .handle = arrivals[described]};

        copy_text(record.label, rb_profile_frame_full_label(record.handle));
        copy_text(record.file, rb_profile_frame_path(record.handle));
        if (!pt_channel_send(channel, &(struct pt_channel_message){
                                          .time = time, .bytes = &record, .size = sizeof record}))
            break;
    }
    atomic_flag_clear(&describing);
}
