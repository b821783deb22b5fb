java_scenes = []
if javac.found() and jar.found()
  java_scenes = custom_target(
    input: 'Scenes.java',
    output: 'scenes.jar',
    command: [
      'sh',
      '-c',
      '"$1" -J-XX:TieredStopAtLevel=1 -d "$3" "$4" && "$2" cf "$5" -C "$3" .',
      'sh',
      javac,
      jar,
      '@PRIVATE_DIR@',
      '@INPUT@',
      '@OUTPUT@',
    ],
  )
endif

stranger = executable(
  'stranger',
  'stranger.c',
  link_with: shared_library('jvm', 'stranger_tables.c', kwargs: workload_options),
  kwargs: workload_options,
)

foreach name : ['parts', 'methods']
  test(
    'hotspot-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [support, hotspot]),
    kwargs: test_options,
  )
endforeach
foreach name : ['jvm', 'soak']
  test(
    'hotspot-' + name,
    executable(name + '_test', name + '_test.c', 'java.c', dependencies: support),
    depends: [prof_top, agent_files, java_scenes, stranger],
    suite: name == 'soak' ? 'soak' : [],
    kwargs: test_options,
  )
endforeach
