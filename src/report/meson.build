pprof_messages = custom_target(
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [protoc, 'pprof.proto'],
)

embed = find_program('embed.sh')
page_parts = []
page_scripts = ['page/profile.js', 'page/flame.js', 'page/table.js', 'page/topdown.js', 'page/page.js']
foreach part, inputs : {'markup': 'page/page.html', 'style': 'page/page.css', 'script': page_scripts}
  page_parts += custom_target(
    input: inputs,
    output: part + '.inc',
    command: [embed, '@INPUT@'],
    capture: true,
  )
endforeach

flame_script = custom_target(
  input: 'svg/zoom.js',
  output: 'flame_svg.inc',
  command: [embed, '@INPUT@'],
  capture: true,
)

report_needs = [annotate, dependency('jansson'), dependency('libprotobuf-c'), dependency('zlib')]
report = declare_dependency(
  link_with: static_library(
    'report',
    'annotate.c',
    'branches.c',
    'branches_json.c',
    'call_tables.c',
    'count_sheet.c',
    'counts_flat.c',
    'counts_json.c',
    'data.c',
    'diff.c',
    'diff_flame.c',
    'diff_totals.c',
    'edges.c',
    'figures.c',
    'firefox.c',
    'flame.c',
    'flame_svg.c',
    'flat.c',
    'folded.c',
    'gate.c',
    'graph.c',
    'grid.c',
    'head.c',
    'html.c',
    'json.c',
    'json_data.c',
    'json_functions.c',
    'json_values.c',
    'listing.c',
    'matching.c',
    'names.c',
    'noise.c',
    'pprof.c',
    'ranks.c',
    'report.c',
    'speedscope.c',
    'timeline.c',
    'topdown.c',
    'trace.c',
    'waiting.c',
    page_parts,
    flame_script,
    pprof_messages,
    dependencies: report_needs,
  ),
  dependencies: report_needs,
)
