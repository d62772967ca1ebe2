"""What all work shares in a process: the memory allowance, progress, threads and the allocator."""
