events_needs = [os, dependency('papi'), cc.find_library('pfm')]
events = declare_dependency(
  link_with: static_library(
    'events',
    files(
      'breakpoint.c',
      'catalog.c',
      'family.c',
      'formulas.c',
      'generic.c',
      'machine.c',
      'native.c',
      'plan.c',
      'pmu.c',
      'precision.c',
      'preset.c',
      'probe.c',
      'resolve.c',
      'sets.c',
      'syntax.c',
      'tracepoint.c',
      'unknown.c',
    ),
    dependencies: events_needs,
  ),
  dependencies: events_needs,
)
