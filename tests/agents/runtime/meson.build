signal_program_options = workload_options + {'dependencies': cc.find_library('m')}
hazard_sources = files('programs/control.c', 'programs/here.c', 'programs/registers.c')
hazard_scenes = static_library('hazard_scenes', hazard_sources, kwargs: workload_options)
hazards = executable(
  'hazards',
  'programs/hazards.c',
  link_with: hazard_scenes,
  export_dynamic: true,
  kwargs: signal_program_options,
)

# The project is all C, and a cross file names no C++ compiler.
cxx = [
  find_program(meson.is_cross_build() ? host_machine.cpu() + '-linux-gnu-g++' : 'g++'),
  ['-O2', '-g', '-fPIC', '-I', meson.project_source_root(), '@INPUT@', '-o', '@OUTPUT@'],
]
throws_object = custom_target(input: 'programs/throws.cc', output: 'throws.o', command: cxx + '-c')
throws_plugin = custom_target(input: throws_object, output: 'throws.so', command: cxx + '-shared')
# With an unwinder of its own, in which nothing can be found by name.
hazards_with_throws = custom_target(
  input: [files('programs/hazards.c'), throws_object, hazard_scenes],
  output: 'hazards_with_throws',
  command: [cxx[0], '-O2', '-s', '-DWITH_THROWS', '-I', meson.project_source_root()]
  + ['-static-libgcc', '-static-libstdc++', '-o', '@OUTPUT@']
  + ['-x', 'c', '@INPUT0@', '-x', 'none', '@INPUT1@', '@INPUT2@'],
)
copied_stacks = executable(
  'copied_stacks',
  'programs/copied_stacks.c',
  link_with: hazard_scenes,
  kwargs: workload_options,
)
paces = executable('paces', 'programs/paces.c', export_dynamic: true, kwargs: workload_options)

signal_rig = declare_dependency(
  link_with: static_library('signal_rig', 'rig.c', dependencies: support),
  dependencies: support,
)
hazard_programs = [prof_top, agent_files, copied_stacks, hazards, throws_plugin, hazards_with_throws]
signal_tests = {
  'engine': {'depends': [prof_top, agent_files, abyss, contend, paces, scenes, scene_plugins]},
  'refusals': {'depends': [prof_top, agent_files, paces, scenes]},
  'hazards': {'depends': hazard_programs, 'suite': 'guest'},
  'stress': {'depends': hazard_programs},
  'soak': {'depends': hazard_programs, 'suite': 'soak'},
}
foreach name, options : signal_tests
  test(
    'agents-runtime-' + name,
    executable(name + '_test', name + '_test.c', dependencies: signal_rig),
    kwargs: test_options + options,
  )
endforeach

test(
  'agents-runtime-frame-rule',
  executable(
    'frame_rule_test',
    'frame_rule_test.c',
    '../../../agents/runtime/trampoline/frame_rule.c',
    dependencies: [support, thread_list, unwind],
  ),
  kwargs: test_options,
)
