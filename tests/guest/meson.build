spin_options = workload_options + {
  'c_args': ['-fomit-frame-pointer', '-fno-optimize-sibling-calls'],
}
pmu_programs = [
  prof_top,
  abyss,
  have_bpf ? waits : [],
  executable('split', 'split.c', 'spin.c', dependencies: dependency('threads'), kwargs: spin_options),
  executable('papi_count', 'papi_count.c', 'spin.c', dependencies: dependency('papi'), kwargs: spin_options),
]

profiled_needs = [support, events, dependency('jansson')]
profiled = declare_dependency(
  link_with: static_library('profiled', 'profiled.c', dependencies: profiled_needs),
  dependencies: profiled_needs,
)

# tests/guest/run takes every test of the suite 'guest' into the emulated machine. The emulator's
# own tests are built everywhere, so that they are linted, but declared only for that machine.
foreach name, wanted : {'pmu': true, 'emulator': meson.is_cross_build(), 'live': meson.is_cross_build(), 'stat': meson.is_cross_build()}
  program = executable(name + '_test', name + '_test.c', dependencies: [profiled, terminal, counted])
  if wanted
    test(name in ['live', 'stat'] ? 'guest-' + name : name, program, depends: pmu_programs, suite: 'guest', kwargs: test_options)
  endif
endforeach
