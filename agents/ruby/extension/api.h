/* The part of Ruby's C interface that we use. It is declared here because one build of the
 * extension serves every version, and is not linked against any. */
#pragma once

#include <stdint.h>

typedef uintptr_t ruby_value;

#define RUBY_FALSE 0
#define RUBY_EVENT_THREAD_BEGIN 0x400
#define RUBY_EVENT_THREAD_END 0x800
#define RUBY_EVENT_GC_ENTER 0x2000000

int ruby_native_thread_p(void);
int rb_during_gc(void);
int rb_profile_frames(int start, int limit, ruby_value *frames, int *lines);
ruby_value rb_profile_frame_full_label(ruby_value frame);
ruby_value rb_profile_frame_path(ruby_value frame);
ruby_value rb_String(ruby_value object);
char *rb_string_value_ptr(volatile ruby_value *string);
long rb_str_offset(ruby_value string, long characters);

ruby_value rb_define_module(const char *name);
void rb_define_singleton_method(ruby_value object, const char *name,
                                ruby_value (*method)(ruby_value self), int arguments);
ruby_value rb_data_object_wrap(ruby_value class, void *data, void (*mark)(void *),
                               void (*release)(void *));
void rb_gc_register_mark_object(ruby_value object);
void rb_gc_mark(ruby_value object);
void rb_add_event_hook(void (*hook)(uint32_t event, ruby_value data, ruby_value self, uintptr_t id,
                                    ruby_value class),
                       uint32_t events, ruby_value data);
void rb_set_end_proc(void (*procedure)(ruby_value data), ruby_value data);

/* Ruby 3.3 replaced the first with the other two. */
__attribute__((weak)) int rb_postponed_job_register_one(unsigned flags, void (*job)(void *),
                                                        void *data);
__attribute__((weak)) unsigned rb_postponed_job_preregister(unsigned flags, void (*job)(void *),
                                                            void *data);
__attribute__((weak)) void rb_postponed_job_trigger(unsigned job);
