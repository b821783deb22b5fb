# prof-top's side of the signal engine. The target's side is declared one folder up.
signal_feed_needs = [base, process]
signal_feed = declare_dependency(
  link_with: static_library(
    'signal_feed',
    files('source/programs.c', 'source/records.c', 'source/signal_feed.c'),
    dependencies: signal_feed_needs,
  ),
  dependencies: signal_feed_needs,
)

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
