java_scenes = []
if javac.found() and jar.found()
  java_scenes = custom_target(
    input: ['Scenes.java', 'Locks.java'],
    output: 'scenes.jar',
    command: [
      'sh',
      '-c',
      '"$1" -J-XX:TieredStopAtLevel=1 -d "$3" "$4" "$5" && "$2" cf "$6" -C "$3" .',
      'sh',
      javac,
      jar,
      '@PRIVATE_DIR@',
      '@INPUT@',
      '@OUTPUT@',
    ],
  )
endif

fake_jvm = executable(
  'fake_jvm',
  'fake_jvm.c',
  link_with: shared_library('jvm', 'fake_jvm_tables.c', kwargs: workload_options),
  kwargs: workload_options,
)

foreach name : ['blob', 'bytecodes', 'compressed_stream', 'methods']
  test(
    'agents-hotspot-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [support, hotspot]),
    kwargs: test_options,
  )
endforeach
foreach name : ['jvm', 'locks', 'soak']
  test(
    'agents-hotspot-' + name,
    executable(name + '_test', name + '_test.c', 'java.c', 'lock_scenes.c', dependencies: support),
    depends: [prof_top, agent_files, java_scenes, fake_jvm],
    suite: name == 'soak' ? 'soak' : [],
    kwargs: test_options,
  )
endforeach
