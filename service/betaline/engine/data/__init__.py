"""What a sweep runs over: frames, partitions, blocks and folds."""
