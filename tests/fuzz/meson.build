specimen = custom_target(
  input: 'specimen.c',
  output: 'specimen.so',
  command: [
    cc.cmd_array(),
    ['-O2', '-g', '-shared', '-fPIC', '-nostdlib', '@INPUT@', '-o', '@OUTPUT@'],
    '-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,--build-id=0xabababab',
  ],
)

fuzz_options = {
  'sources': [
    files(
      'outputs.c',
      'rig.c',
      'runtime.c',
      'target.c',
      'targets/binary.c',
      'targets/channel.c',
      'targets/frame_rule.c',
      'targets/go.c',
      'targets/jit.c',
      'targets/jit_calls.c',
      'targets/locks.c',
      'targets/messages.c',
      'targets/node.c',
      'targets/perf.c',
      'targets/python.c',
      'targets/recording.c',
      'targets/ruby.c',
      'targets/syntax.c',
      '../../agents/runtime/trampoline/frame_rule.c',
    ),
    # The agent knows no other architecture's frames.
    host_machine.cpu_family() == 'x86_64' ? files('targets/hotspot.c') : [],
    recording_schema[1],
    specimen,
  ],
  'c_args': [
    '-DFUZZ_SYSFS="@0@"'.format(meson.current_source_dir() / 'sysfs'),
    '-DFUZZ_SPECIMEN="@0@"'.format(specimen.full_path()),
    '-Wno-missing-field-initializers',
  ],
  'dependencies': [built_in_agents, perf_data, pipeline, report, signal_source, store],
}
fuzz_link_args = [
  '-Wl,--wrap=pt_safe_open,--wrap=pt_safe_open_for,--wrap=pt_elf_image_from_file_for',
  '-Wl,--wrap=pt_native_exists,--wrap=pt_visit_names,--wrap=process_vm_readv,--wrap=pt_agent_file',
]

# tests/fuzz/run makes a build with this flag.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzzer', 'fuzzer.c', link_args: fuzz_link_args + '-fsanitize=fuzzer', kwargs: fuzz_options)
else
  test(
    'fuzz-replay',
    executable(
      'replay_test',
      'replay_test.c',
      link_args: fuzz_link_args,
      kwargs: fuzz_options + {'dependencies': fuzz_options['dependencies'] + support},
    ),
    kwargs: test_options,
  )
endif
