report_needs = [base, profile, dependency('jansson')]
report = declare_dependency(
  link_with: static_library(
    'report',
    files(
      'figures.c',
      'flat.c',
      'folded.c',
      'graph.c',
      'grid.c',
      'head.c',
      'json.c',
      'listing.c',
      'names.c',
      'ranks.c',
      'report.c',
    ),
    dependencies: report_needs,
  ),
  dependencies: report_needs,
)
