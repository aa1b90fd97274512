petctcoseg_install_files(PETCTCoSeg "${CMAKE_CURRENT_SOURCE_DIR}")
