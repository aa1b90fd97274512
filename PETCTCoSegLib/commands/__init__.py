"""One file for each subcommand of ``petctcoseg``. Heavy imports wait until a command runs."""
