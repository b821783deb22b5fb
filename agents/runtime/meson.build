# The libraries that these go into are declared one folder up.
signal_sources = channel_sources + files(
  'signal/counters.c',
  'signal/engine.c',
  'signal/lifecycle.c',
  'signal/mappings.c',
  'signal/other_stack.S',
  'signal/pages.c',
  'signal/sampling.c',
  'signal/signals.c',
)

trampoline_sources = files(
  'trampoline/arch_@0@.c'.format(host_machine.cpu_family()),
  'trampoline/frame_rule.c',
  'trampoline/open_marks.c',
  'trampoline/refusals.c',
  'trampoline/stubs.c',
  'trampoline/stubs_@0@.S'.format(host_machine.cpu_family()),
  'trampoline/trampoline.c',
  'trampoline/wrappers.c',
)
no_trampoline_sources = files('signal/no_trampoline.c')
