"""The operating system: files, clocks, processes, sound and systemd."""
