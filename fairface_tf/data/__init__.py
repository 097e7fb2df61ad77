"""From a source of photos to batches: readers, alignment, the store, splits and samplers."""
