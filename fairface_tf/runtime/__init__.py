"""Process settings, devices, the worker pool and progress."""
