recording_schema = custom_target(
  'recording_schema',
  input: 'recording.proto',
  output: ['recording.pb-c.c', 'recording.pb-c.h'],
  command: [protoc, 'recording.proto'],
)

store_needs = [profile, dependency('libzstd'), dependency('libprotobuf-c'), dependency('zlib')]
store = declare_dependency(
  link_with: static_library(
    'store',
    'chunk.c',
    'column_codec.c',
    'compression.c',
    'destination.c',
    'excerpt.c',
    'exporter.c',
    'framing.c',
    'importer.c',
    'output_name.c',
    'recorder.c',
    'recording.c',
    'rescue.c',
    'schema.c',
    'table_writer.c',
    'validator.c',
    recording_schema,
    dependencies: store_needs,
  ),
  dependencies: store_needs,
)
