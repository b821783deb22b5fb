scenes = executable(
  'scenes',
  'scenes.c',
  c_args: '-fomit-frame-pointer',
  dependencies: [dependency('threads'), dependency('dl')],
  kwargs: workload_options,
)

scene_plugins = []
foreach name : ['first', 'other']
  scene_plugins += shared_module(
    name,
    'plugin.c',
    c_args: '-DWORK=@0@_work'.format(name),
    kwargs: workload_options,
  )
endforeach

renames = executable('renames', 'renames.c', dependencies: dependency('threads'), kwargs: workload_options)
on_cue = executable('on_cue', 'on_cue.c', kwargs: workload_options)
