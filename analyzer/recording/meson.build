recording_sources = files('adder.c', 'adder_thread.c', 'compact.c', 'decoder_v1.c', 'decoder_v2.c',
  'find_recordings.c', 'fold.c', 'gather.c', 'header.c', 'mapping.c', 'member.c', 'member_index.c',
  'objects.c', 'packer.c', 'packing.c', 'process_run.c', 'process_tree.c', 'read_node.c', 'read_process.c',
  'read_async.c', 'read_stats.c', 'read_thread.c', 'repeats.c', 'ring.c', 'snapshot.c',
  'slow_calls.c', 'value.c', 'slow_waits.c', 'snapshot_heap.c', 'subtract.c', 'sum.c',
  'sample_file.c', 'sample_packing.c', 'sample_set.c', 'targets.c', 'writer.c')

# A library of its own, since the monitor folds recordings with it.
recording_libraries = [common_dep, dependency('zlib'), dependency('threads'), cc.find_library('m')]
recording_dep = declare_dependency(
  link_with: static_library('recording', util_sources, recording_sources,
    dependencies: recording_libraries),
  dependencies: recording_libraries)
