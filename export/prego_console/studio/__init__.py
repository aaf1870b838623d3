"""From videos to an approved bundle. All of it is plain files, which `prego-export` reads too."""
